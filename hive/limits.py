"""Fixed limits on input. Each is set well above what real projects bring."""

IDEA_CHARACTERS = 200_000
ADVICE_CHARACTERS = 10_000
IMAGES = 8
IMAGE_BYTES = 3_750_000  # 5 MB in base64, the lowest of the providers' limits
REPLY_CHARACTERS = 2_000_000
FILE_BYTES = 10_000_000
CHANGED_FILES = 2_000
JSON_NESTING = 64
REQUIREMENTS = 500
EXAMPLES = 500
