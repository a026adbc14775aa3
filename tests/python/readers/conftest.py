import pytest

pytest.register_assert_rewrite("reader_inputs")

from reader_inputs import Packer  # noqa: E402


@pytest.fixture
def pack(program, tmp_path_factory):
    return Packer(program, tmp_path_factory.mktemp("packed"))
