import sys

import pytest

from evoact.errors import InputError
from evoact.inputs.python.reference import is_reference, load_object, read_object


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def test_a_file_imports_its_siblings_and_skips_its_main_block(tmp_path):
    main = "from near import A\nimport deep.er\nx = A + deep.er.B\nif __name__ == '__main__': x = 0"
    write(tmp_path, {"my file (2).py": main, "near.py": "A = 2", "deep/er.py": "B = 3"})
    assert load_object(f"{tmp_path}/my file (2).py:x") == 5


def test_a_file_in_a_package_may_import_relatively_or_from_the_top(tmp_path):
    main = "from ..sizes import A\nfrom project.sizes import B\nx = A * B"
    files = {"project/__init__.py": "", "project/runs/__init__.py": ""}
    write(tmp_path, files | {"project/runs/go.py": main, "project/sizes.py": "A, B = 2, 7"})
    assert load_object(f"{tmp_path}/project/runs/go.py:x") == 14


def test_two_projects_with_the_same_file_names_keep_their_own(tmp_path):
    main = "def f():\n    import part\n    return part.N"
    for number in (1, 2):
        write(tmp_path / str(number), {"job.py": main, "part.py": f"N = {number}"})
    one, two = (read_object(f"{tmp_path}/{number}/job.py:f") for number in (1, 2))
    assert [one.load()(), two.load()(), one.load()()] == [1, 2, 1]


def test_an_edited_file_is_read_again_but_a_snapshot_stays_as_it_was(tmp_path):
    write(tmp_path, {"edited.py": "x = 1"})
    snapshot = read_object(f"{tmp_path}/edited.py:x")
    write(tmp_path, {"edited.py": "x = 2"})
    assert (load_object(f"{tmp_path}/edited.py:x"), snapshot.load()) == (2, 1)


@pytest.mark.parametrize("name", ["random", "evoact", "pytest"])
def test_a_file_named_like_a_library_does_not_take_its_place(tmp_path, name):
    library = __import__(name)
    write(tmp_path, {f"{name}.py": "x = 4"})
    assert load_object(f"{tmp_path}/{name}.py:x") == 4
    assert sys.modules[name] is library


def test_a_file_saved_on_windows_loads_with_its_dataclasses(tmp_path):
    text = "from dataclasses import dataclass\r\n@dataclass\r\nclass C:\r\n    é: 'int' = 3\r\n"
    write(tmp_path, {"windows.py": text.encode("utf-8-sig")})
    assert load_object(f"{tmp_path}/windows.py:C")().é == 3


def test_a_drive_letter_is_part_of_the_path():
    assert is_reference(r"C:\work\task.py:evaluate")
    assert not is_reference(r"C:\work\task.yaml")
    with pytest.raises(InputError, match=r"C:\\nowhere\\task\.py: no such file"):
        load_object(r"C:\nowhere\task.py:evaluate")


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("tsak.py:evaluate", r"no such file\. Did you mean 'task\.py'"),
        ("task.py:evalute", "has no 'evalute'. Did you mean 'evaluate'"),
        ("task.py", "needs a name.*evaluate"),
        ("task:evaluate", r"Write file\.py:name"),
        ("script.py:f", "exits when it is imported.*__main__"),
        ("typo.py:f", r'(?s)typo\.py", line 2.*SyntaxError'),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, reference, message):
    files = {"task.py": "def evaluate(): ...", "script.py": "exit(2)", "typo.py": "x = 1\ndef f(:"}
    monkeypatch.chdir(write(tmp_path, files))
    with pytest.raises(InputError, match=message):
        load_object(reference)


def test_a_failed_import_shows_her_frames_and_none_of_ours(tmp_path):
    write(tmp_path, {"outer.py": "import inner", "inner.py": "\nratio = 1 / 0"})
    with pytest.raises(InputError) as caught:
        load_object(f"{tmp_path}/outer.py:f")
    frames = [line for line in str(caught.value).splitlines() if line.startswith("  File")]
    assert [frame.rpartition("/")[2][:17] for frame in frames] == [
        'outer.py", line 1',
        'inner.py", line 2',
    ]
    assert "ratio = 1 / 0" in str(caught.value)
