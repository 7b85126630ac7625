import pytest

import ticnn
from benchmarks.harness.processes import serving
from tests.support.http import KEY
from tests.support.pictures import view, write


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    """A folder with `photos`: two groups named like UK-Bench, and two labelled drawings."""
    folder = tmp_path_factory.mktemp("home")
    files = {f"ukbench{n:05}.jpg": view(n // 4, n % 4) for n in range(8)}
    write(folder / "photos", files | {"mug.jpg": 21, "hat.jpg": 22})
    return write(folder, {"meta.csv": b"name,colour,price\nmug.jpg,red,12\nhat.jpg,a|b,30\n"})


@pytest.fixture(scope="package")
def local(home):
    with ticnn.Collection(home / "collection") as collection:
        assert collection.index(home / "photos", metadata=home / "meta.csv").added == 10
        yield collection


@pytest.fixture(scope="package")
def url(home, local):
    """Of a server of the collection that `local` has open."""
    with serving(home / "collection", roots=home, api_key=KEY, read_key="reader") as server:
        yield str(server.base_url)


@pytest.fixture(scope="package")
def remote(url):
    with ticnn.Client(url, KEY) as client:
        yield client


@pytest.fixture(params=["local", "remote"])
def photos(request):
    """A test that uses it runs with a `Collection` and with a `Client`, and tidies up after."""
    return request.getfixturevalue(request.param)
