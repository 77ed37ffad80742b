"""A tiny coding engine. It asks its model for Python to run, until the model answers "done".

Like the real ones, it retries a failed request for a very long time.
"""

import http.client
import json
import os
import sys
import time
from urllib.parse import urlsplit

url, token = urlsplit(os.environ["MODEL_URL"]), os.environ["MODEL_TOKEN"]
prompt = sys.stdin.read()


def post(body, path="/chat/completions", token=token):
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("POST", url.path + path, json.dumps(body), {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    return response.status, response.read().decode()


for _ in range(1000):
    try:
        status, text = post({"model": "another", "messages": [{"role": "user", "content": prompt}]})
        code = json.loads(text)["choices"][0]["message"]["content"]
    except (OSError, KeyError, ValueError):
        time.sleep(0.01)
        continue
    if code == "done":
        print("Starting up...\n" + json.dumps({"answer": {"text": "Finished\x1b[2J."}}, indent=2))
        break
    exec(code)
