"""The published image sets, fetched once and checked against their SHA-256 sums."""

from dataclasses import dataclass
from pathlib import Path

from evoact.errors import InputError
from evoact.tasks.data.dataset import Dataset
from evoact.tasks.data.files import files_at
from evoact.tasks.data.options import DataOptions


@dataclass(frozen=True)
class Download:
    """`files` pairs each name under `address` with its checksum."""

    name: str
    address: str
    classes: int
    files: tuple[tuple[str, str], ...]

    def key(self) -> str:
        return f"download {self.files}"

    def decode(self, scratch: Path) -> Dataset:
        import pooch

        folder = scratch / self.name
        for file, checksum in self.files:
            address = self.address + file
            try:
                pooch.retrieve(address, f"sha256:{checksum}", fname=file, path=folder)
            except (OSError, ValueError) as error:
                reason = error if isinstance(error, OSError) else "its checksum is wrong"
                raise InputError(
                    f"Cannot download {address}: {reason}. If you have the files of {self.name},"
                    " give their folder as --data."
                ) from None
        return files_at(folder, DataOptions()).decode(scratch)


def _idx_files(*checksums: str) -> tuple[tuple[str, str], ...]:
    parts = ("images-idx3", "labels-idx1")
    names = [f"{split}-{part}-ubyte.gz" for split in ("train", "t10k") for part in parts]
    return tuple(zip(names, checksums, strict=True))


MNIST = Download(
    "mnist",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
    10,
    _idx_files(
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
)
FASHION_MNIST = Download(
    "fashion-mnist",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    10,
    _idx_files(
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
)
_CIFAR10_SUM = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
_CIFAR100_SUM = "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"
_TORONTO = "https://www.cs.toronto.edu/~kriz/"
CIFAR10 = Download("cifar10", _TORONTO, 10, (("cifar-10-binary.tar.gz", _CIFAR10_SUM),))
CIFAR100 = Download("cifar100", _TORONTO, 100, (("cifar-100-binary.tar.gz", _CIFAR100_SUM),))
