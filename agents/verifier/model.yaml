max_tokens: 16000
