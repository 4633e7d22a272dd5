"""Sorts reviews by mood in one batch, with answers held to a schema: classify.py MODEL"""

import sys

import myna

REVIEWS = ["The soup was wonderful.", "We waited an hour, and it came cold."]
MOOD = {
    "type": "object",
    "properties": {"mood": {"enum": ["happy", "angry"]}},
    "required": ["mood"],
}

with myna.Model(sys.argv[1]) as model:
    question = "Is the writer happy or angry? Answer in JSON."
    chats = [[{"role": "user", "content": f"{review}\n{question}"}] for review in REVIEWS]
    results = model.chat_batch(chats, json_schema=MOOD, temperature=0, logprobs=0)
    for review, result in zip(REVIEWS, results, strict=True):
        print(f"{result.json()['mood']}\t{result.logprobs.sum():.2f}\t{review}")
