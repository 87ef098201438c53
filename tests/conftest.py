import zlib

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.engines"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--part", metavar="K/N", help="run only the Kth of N parts of the tests")


def pytest_collection_modifyitems(config, items):
    if part := config.getoption("--part"):
        chosen, parts = map(int, part.split("/"))
        items[:] = [
            item for item in items if zlib.crc32(item.nodeid.encode()) % parts == chosen - 1
        ]
