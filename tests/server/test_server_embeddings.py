"""Embeddings and reranking, through the real clients."""

import numpy as np
import ollama
import openai
import pytest
from server_harness import scaled, user
from server_models import IDS, write_reranker

TEXTS = ["the tide", "a", "is high at noon " * 5]


@pytest.fixture
def embedder(running_servers):
    return running_servers("dense", "--embeddings", "--pooling", "mean")


def vectors(server, texts, **options):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
    reply = client.embeddings.create(model="any", input=texts, **options)
    assert [item.index for item in reply.data] == list(range(len(reply.data)))
    return np.array([item.embedding for item in reply.data], np.float32)


def test_a_list_equals_its_single_results_in_every_api(embedder):
    expected = np.concatenate([vectors(embedder, text) for text in TEXTS])
    assert expected.shape == (3, 64) and np.linalg.norm(expected, axis=1) == pytest.approx(1)
    for got in [
        vectors(embedder, TEXTS),
        vectors(embedder, TEXTS, encoding_format="float"),
        ollama.Client(embedder.url).embed("any", TEXTS).embeddings,
        [item["embedding"][0] for item in embedder.json("/embedding", {"content": TEXTS})],
    ]:
        assert np.array_equal(np.float32(got), expected)
    usage = embedder.json("/v1/embeddings", {"input": TEXTS})["usage"]
    assert usage["prompt_tokens"] == sum(len(text) + 1 for text in TEXTS)


def test_pooling_norms_and_dimensions(embedder, start):
    unpooled = start("--embeddings", "--pooling", "none", model="dense")
    [each] = unpooled.json("/embeddings", {"input": "abc"})
    mean = np.mean(each["embedding"], axis=0)
    assert len(each["embedding"]) == 4
    assert ollama.Client(embedder.url).embeddings("any", "abc").embedding == pytest.approx(
        mean, abs=1e-5
    )
    for width in [7, 8, 9]:
        cut = mean[:width] / np.linalg.norm(mean[:width])
        assert vectors(embedder, "abc", dimensions=width)[0] == pytest.approx(cut, abs=1e-5)
    taxicab = vectors(embedder, "abc", extra_body={"embd_normalize": 1})
    assert np.abs(taxicab).sum() == pytest.approx(1)
    assert "--pooling" in unpooled.json("/v1/embeddings", {"input": "a"}, 400)["error"]["message"]


def test_token_ids_are_taken_with_a_warning(embedder):
    assert np.array_equal(vectors(embedder, [[IDS["<s>"], 97]]), vectors(embedder, "a"))
    assert "LangChain" in embedder.send("/v1/embeddings", {"input": [97]}).headers["X-Warning"]


def test_a_long_text_is_cut_only_on_request_and_then_says_so(start):
    server = start("--embeddings", "--pooling", "last", "-c", 64, model="dense")
    assert "too long" in server.json("/api/embed", {"input": "a" * 99}, 400)["error"]
    cut = server.json("/api/embed", {"input": "a" * 99, "truncate": True})
    assert (cut["truncated"], cut["prompt_eval_count"]) == (True, 64)
    assert cut["embeddings"] == server.json("/api/embed", {"input": "a" * 63})["embeddings"]


def test_inputs_are_limited_but_may_outnumber_the_queue(start):
    limit = scaled(200, 16384)
    flags = ["--embeddings", "--pooling", "mean", "--max-queue", 4, "--max-embedding-inputs", limit]
    server = start(*flags, model="dense")
    assert len(vectors(server, ["a"] * limit)) == limit
    error = server.json("/v1/embeddings", {"input": ["a"] * (limit + 1)}, 400)["error"]
    assert "--max-embedding-inputs" in error["message"]


def test_a_model_of_the_wrong_kind_says_what_is_needed(embedder, dense):
    assert "--embeddings" in dense.json("/v1/embeddings", {"input": "a"}, 400)["error"]["message"]
    assert "cross-encoder" in embedder.send("/v1/rerank", {"query": "a", "documents": ["b"]}).text
    embedder.json("/v1/chat/completions", {"messages": user("hi")}, 400)
    assert embedder.json("/api/show", {})["capabilities"] == ["embedding"]


def test_documents_are_ordered_by_their_own_scores(start, tmp_path):
    write_reranker(tmp_path / "reranker")
    server = start("--reranking", model=tmp_path / "reranker")

    def rerank(documents, **fields):
        return server.json("/v1/rerank", {"query": "when", "documents": documents} | fields)[
            "results"
        ]

    scores = [rerank([text])[0]["relevance_score"] for text in TEXTS]
    order = sorted(range(3), key=lambda index: -scores[index])
    assert len(set(scores)) == 3
    assert rerank(TEXTS) == [{"index": i, "relevance_score": scores[i]} for i in order]
    [best] = rerank([{"text": text} for text in TEXTS], top_n=1, return_documents=True)
    assert best["document"]["text"] == TEXTS[order[0]]
