import pytest

from evoact.errors import InputError
from evoact.tasks.resolve import load_task


def task_file(folder, text):
    (folder / "small.yaml").write_text(text)
    return folder / "small.yaml"


def test_a_file_changes_a_built_in_task_and_arguments_win_over_it(tmp_path):
    path = task_file(tmp_path, "Task: cifar10\nsteps: 200\nLR: 5e-2\nsettings: {batch: 32}\n")
    task = load_task(path, settings={"Steps": 9})
    assert (task.name, task.lr) == ("small", 0.05)
    assert task.settings.items() >= {"network": "resnet20", "steps": 9, "batch": 32}.items()


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "d.csv").write_text("a,b,y\n" + "".join(f"{i}.5,{i}x,{i}.25\n" for i in range(20)))
    (tmp_path / "net.py").write_text("def build(): ...")
    task = load_task(
        task_file(tmp_path, "data: d.csv\ntarget: y\nignore: [b]\nmodel: net.py:build")
    )
    assert (task.metric, task.settings["network"]) == ("mean squared error", "net.py:build")


def test_a_file_may_name_a_function_with_free_settings(tmp_path):
    (tmp_path / "own.py").write_text("def loss(activation, trial): ...")
    text = "name: mine\ntask: own.py:loss\ndirection: minimize\nlr: 0.5\nsettings:\n  Heads: [2, 4]"
    task = load_task(task_file(tmp_path, text))
    assert (task.name, task.direction) == ("mine", "minimize")
    assert task.settings == {"lr": 0.5, "Heads": [2, 4]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stpes: 3", "unknown key 'stpes'. Did you mean 'steps'"),
        ("settings: {stpes: 3}", "unknown setting 'stpes'. Did you mean 'steps'"),
        ("settings: {lr: 2}", "'lr' is given twice"),
        ("settings: 3", "settings should be lines"),
        ("steps: -1", "steps should be"),
        ("optimizer: adma", "Did you mean 'adam'"),
        ("network: resnet", "unknown network"),
        ("task: cifar", "Did you mean 'cifar10'"),
        ("task: small.yaml", "starts from a built-in task"),
        ("task: gone.py:f", "gone.py: no such file"),
        ("data: gone.csv", "gone.csv: no such file"),
        ("target: price", "no effect without --data"),
    ],
)
def test_a_mistake_is_reported_at_its_line(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"small\.yaml:2: .*{message}"):
        load_task(task_file(tmp_path, f"lr: 1\n{line}\n"))
