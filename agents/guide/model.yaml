max_tokens: 12000
