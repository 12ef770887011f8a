from inspector.content.hashing import digest_of
from inspector.content.sample_proof import Sample, prove

WRONG = digest_of(b"something else", "sha256")


def sample(data, *candidates):
    return Sample(data.decode(), len(data), candidates, lambda: [(len(data), [data])])


def test_the_smallest_sample_that_fits_any_candidate_is_the_proof():
    right = digest_of(b"abc", "md5")
    larger = sample(b"abcd", digest_of(b"abcd", "md5"))

    proof = prove([larger, sample(b"abc", WRONG, right), sample(b"a", WRONG), sample(b"", WRONG)])

    assert proof == ("abc", right, [b"a"])


def test_the_hash_of_a_prefix_fits_only_when_asked_for():
    cut = digest_of(b"ab", "sha256")

    assert prove([sample(b"abc", cut)]).digest is None
    assert prove([sample(b"abc", cut)], prefixes=True).digest == cut


def test_it_stops_at_either_limit():
    samples = [sample(b"a", WRONG, WRONG), sample(b"ab", digest_of(b"ab", "md5"))]

    assert prove(samples, most_bytes=4, most_misses=2).name == "ab"
    assert prove(samples, most_bytes=3) == prove(samples, most_misses=1) == (None, None, [b"a"])


def test_a_sample_that_cannot_be_read_is_no_miss():
    def refuse():
        raise PermissionError

    assert prove([Sample("a", 1, [WRONG], refuse)]) == (None, None, [])
