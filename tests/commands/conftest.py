import pytest
from packing import Packer


@pytest.fixture
def pack(shardeal, tmp_path):
    return Packer(shardeal, tmp_path)
