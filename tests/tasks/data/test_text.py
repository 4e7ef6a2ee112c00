import numpy as np
import pytest

from evoact.errors import InputError

TEXT = "café\n" * 1000 + "fac?"


def test_targets_are_the_next_characters_and_the_end_is_held_out(read, tmp_path):
    (tmp_path / "a.txt").write_text(text := "abc" * 1920 + "zb" * 320 + "a")
    data = read(tmp_path / "a.txt")
    x, y = (
        np.concatenate([getattr(s, a) for s in (data.train, data.val, data.test)]) for a in "xy"
    )
    tokens = ["zabc".index(character) for character in text]
    assert (x.ravel().tolist(), y.ravel().tolist()) == (tokens[:-1], tokens[1:])
    assert (data.outputs, len(data.train.x), len(data.test.x)) == (4, 80, 10)


def test_a_text_saved_on_another_system_reads_the_same(read, contents, tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    (tmp_path / "b.TXT").write_bytes(TEXT.replace("é\n", "e\u0301\r\n").encode("utf-8-sig"))
    assert contents(read(tmp_path / "b.TXT")) == contents(read(tmp_path / "a.txt"))


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (b"short", {}, "needs over 1,280 characters"),
        (TEXT.encode("cp1252"), {}, "not UTF-8"),
        (TEXT.encode(), {"size": 8}, "'size' does not apply"),
        (TEXT.encode(), {"network": "mlp"}, "needs the network 'transformer'"),
    ],
    ids=["short", "encoding", "size", "network"],
)
def test_what_cannot_be_modelled_is_refused(read, tmp_path, data, settings, message):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.txt", **settings)
