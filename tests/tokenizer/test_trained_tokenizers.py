"""Tokenizers trained on the spot, against the libraries that trained them."""

import json

import pytest
import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as pre

NAMES = ["<end>", "<left>", "<right>", "fox", "Straße", "<end>x"]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

NORMALIZERS = {
    "nfc": normal.NFC(),
    "nfd": normal.NFD(),
    "nfkc": normal.NFKC(),
    "nfkd without accents": normal.Sequence([normal.NFKD(), normal.StripAccents()]),
    "lowercase": normal.Lowercase(),
    "nmt": normal.Nmt(),
    "strip": normal.Strip(),
    "bert": normal.BertNormalizer(),
    "bert cased": normal.BertNormalizer(lowercase=False, handle_chinese_chars=False),
    "prepend": normal.Sequence([normal.Prepend("▁"), normal.Replace(" ", "▁")]),
    "replace": normal.Replace(Regex(r" {2,}|\.$"), "_"),
    "bytes": normal.ByteLevel(),
}
PRE_TOKENIZERS = {
    "bytes": pre.ByteLevel(add_prefix_space=False),
    "bytes with a space": pre.ByteLevel(),
    "pattern": pre.Sequence(
        [pre.Split(Regex(WORDS), "isolated"), pre.ByteLevel(False, use_regex=False)]
    ),
    "classes": pre.Split(Regex(r"[\p{L}&&[^\p{Han}]]+|\p{Han}|[(\s[.,]]"), "isolated"),
    "lookahead": pre.Split(Regex(r"(?=(\d{3})+(?!\d))"), "isolated"),
    "whitespace": pre.Whitespace(),
    "whitespace split": pre.WhitespaceSplit(),
    "bert": pre.BertPreTokenizer(),
    "digits": pre.Sequence([pre.Digits(True), pre.Punctuation("contiguous")]),
    "numbers": pre.Sequence([pre.Digits(False), pre.Punctuation()]),
    "delimiter": pre.CharDelimiterSplit("."),
    "fixed length": pre.FixedLength(3),
    "metaspace": pre.Metaspace(),
    "metaspace first": pre.Metaspace(prepend_scheme="first", split=False),
    "metaspace never": pre.Metaspace(prepend_scheme="never"),
    **{
        f"split {behavior} {invert}": pre.Split(Regex("[ e]"), behavior, invert)
        for behavior in BEHAVIORS
        for invert in (False, True)
    },
}
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
MODELS = {
    "bpe": (models.BPE, {"unk_token": "<unk>"}, {}),
    "bpe fused": (models.BPE, {"unk_token": "<unk>", "fuse_unk": True}, {}),
    "bpe whole words": (models.BPE, {"unk_token": "<unk>", "ignore_merges": True}, {}),
    "bpe bytes": (models.BPE, {"byte_fallback": True}, {"special_tokens": BYTES}),
    "bpe affixes": (
        models.BPE,
        {"unk_token": "<unk>"},
        {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"},
    ),
    "unigram": (models.Unigram, {}, {"unk_token": "<unk>"}),
    "word piece": (models.WordPiece, {"unk_token": "<unk>"}, {}),
    "word level": (models.WordLevel, {"unk_token": "<unk>"}, {}),
}
TRAINERS = {
    models.BPE: trainers.BpeTrainer,
    models.Unigram: trainers.UnigramTrainer,
    models.WordPiece: trainers.WordPieceTrainer,
    models.WordLevel: trainers.WordLevelTrainer,
}


@pytest.fixture
def check_trained(varied_texts, assert_same_ids, tmp_path):
    def check(model="bpe", normalizer=None, pre_tokenizer=None):
        kind, options, training = MODELS[model]
        tokenizer = Tokenizer(kind(**options))
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
        training = {"special_tokens": ["<unk>"], "show_progress": False, **training}
        # The corpus is small, so that some characters stay unknown.
        corpus = varied_texts(count=8, length=40)
        tokenizer.train_from_iterator(corpus, TRAINERS[kind](vocab_size=700, **training))
        tokenizer.add_special_tokens(
            ["<end>", AddedToken("<left>", lstrip=True), AddedToken("<right>", rstrip=True)]
        )
        tokenizer.add_tokens([AddedToken("fox", single_word=True), "Straße", "<end>x"])
        tokenizer.post_processor = processors.TemplateProcessing(
            single="$A <end>", special_tokens=[("<end>", tokenizer.token_to_id("<end>"))]
        )
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        assert_same_ids(tmp_path, varied_texts(NAMES), lambda text: tokenizer.encode(text).ids)

    return check


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizer(name, check_trained):
    check_trained("bpe bytes", normalizer=NORMALIZERS[name])


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizer(name, check_trained):
    # Fused unknown tokens show where the words end.
    check_trained("bpe fused", pre_tokenizer=PRE_TOKENIZERS[name])


@pytest.mark.parametrize("name", MODELS)
def test_model(name, check_trained):
    check_trained(name, pre_tokenizer=pre.Metaspace())


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_dummy_prefix": False, "user_defined_symbols": ["<tag>"]},
        {
            "byte_fallback": True,
            "normalization_rule_name": "identity",
            "remove_extra_whitespaces": False,
            "user_defined_symbols": ["<tag>"],
        },
    ],
)
def test_sentencepiece_model(model_type, options, varied_texts, assert_same_ids, tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(varied_texts(count=30, length=30)),
        model_prefix=tmp_path / "tokenizer",
        model_type=model_type,
        vocab_size=600,
        hard_vocab_limit=False,
        character_coverage=0.98,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"add_bos_token": True}))
    reference = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    # Equal scores leave Unigram a choice within a long run, which rounding settles.
    texts = [text.replace("x" * 120, "x") for text in varied_texts(["<tag>"])]
    assert_same_ids(tmp_path, texts, lambda text: reference.encode(text, add_bos=True))
