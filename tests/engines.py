"""Fixtures for the engines that tests run on. The servers are throwaway ones, on this machine.

Set RULECRAFT_MYSQLD to the path of another mysqld, or RULECRAFT_PG_BIN to the folder of another
PostgreSQL, to test on those instead of Debian's. RULECRAFT_TRINO is the prefix into which
conda-forge's trino-server was installed (see .ci/engines).
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from glob import glob
from importlib.util import find_spec
from pathlib import Path

import pytest

from rulecraft.verification.engines import EngineError, open_engine
from tests.support import unavailable

ENGINES = ["sqlite", "duckdb", "postgres", "mysql", "clickhouse", "spark"]
_SLOW_TRINO = pytest.param("trino", marks=pytest.mark.slow)
# For `indirect` parameters of `engine_spec`, in tests that would keep Spark busy for minutes.
SPARK_IS_SLOW = [*ENGINES[:-1], pytest.param("spark", marks=pytest.mark.slow), _SLOW_TRINO]
_START_SECONDS = 180


def _need(package):
    if find_spec(package) is None:
        unavailable(f"{package} is not installed.")


@contextmanager
def _folder():
    # Not under pytest's own folders, whose paths are too long for a socket.
    with tempfile.TemporaryDirectory(prefix="rulecraft-", dir="/tmp") as folder:
        yield Path(folder)


@contextmanager
def _server(folder, setup, command, url, stop=signal.SIGTERM, **as_user):
    log = folder / "log"
    with log.open("w") as output:
        options = {"stdout": output, "stderr": output, "cwd": folder, **as_user}
        if setup and subprocess.run(setup, **options).returncode:
            pytest.fail(f"{setup[0]} failed:\n{log.read_text()}")
        process = subprocess.Popen(command, **options)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(url):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield
    finally:
        process.send_signal(stop)
        process.wait()


def _answers(url):
    try:
        with open_engine(url) as engine:
            # Trino answers before it has a worker, and only a scan needs one.
            is_trino = engine.dialect == "trino"
            return bool(
                engine.execute(f"SELECT 1{' FROM system.runtime.nodes' if is_trino else ''}")
            )
    except EngineError:
        return False


def find_initdb():
    folders = [os.environ.get("RULECRAFT_PG_BIN"), *sorted(glob("/usr/lib/postgresql/*/bin"))[::-1]]
    return shutil.which("initdb", path=os.pathsep.join(filter(None, [*folders, os.getenv("PATH")])))


@contextmanager
def postgres_server():
    """Yields the URL of a new server."""
    _need("psycopg")
    initdb = find_initdb()
    if initdb is None:
        unavailable("PostgreSQL is not installed.")
    with _folder() as folder:
        as_user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            as_user = {"user": "nobody"}
        data, url = folder / "data", f"postgresql://tester@/postgres?host={folder}"
        setup = [
            initdb,
            "-D",
            data,
            "-U",
            "tester",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        command = [Path(initdb).with_name("postgres"), "-D", data, "-k", folder, "-h", "", "-F"]
        with _server(folder, setup, command, url, signal.SIGINT, **as_user):
            yield url


@contextmanager
def mysql_server():
    """Yields the URL of a new server."""
    _need("pymysql")
    path = os.pathsep.join([os.getenv("PATH", ""), "/usr/sbin"])
    server = os.environ.get("RULECRAFT_MYSQLD") or shutil.which("mariadbd", path=path)
    if server is None:
        unavailable("MariaDB is not installed.")
    with _folder() as folder:
        address = folder / "socket"
        common = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}"]
        common += ["--user=root"] * (os.geteuid() == 0)
        command = [server, *common, f"--socket={address}", "--skip-networking"]
        if (
            "MariaDB"
            in subprocess.run([server, "--version"], capture_output=True, text=True).stdout
        ):
            setup = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
        else:
            setup, command = [server, *common, "--initialize-insecure"], [*command, "--mysqlx=OFF"]
        url = f"mysql://root@/?unix_socket={address}"
        with _server(folder, setup, command, url, signal.SIGKILL):
            with open_engine(url) as engine:
                engine.execute("CREATE DATABASE scratch CHARACTER SET utf8mb4")
            yield f"mysql://root@/scratch?unix_socket={address}"


@contextmanager
def trino_server():
    """Yields the URL of a new server, which has only the memory connector."""
    _need("trino")
    prefix = Path(os.environ.get("RULECRAFT_TRINO", ""))
    home = prefix / "opt" / "trino-server"
    if not home.is_dir():
        unavailable("RULECRAFT_TRINO does not name an installation of Trino.")
    with _folder() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        (folder / "etc" / "catalog").mkdir(parents=True)
        (folder / "etc" / "catalog" / "memory.properties").write_text("connector.name=memory\n")
        (folder / "plugin").mkdir()
        (folder / "plugin" / "memory").symlink_to(home / "plugin" / "memory")
        settings = {
            "coordinator": "true",
            "node-scheduler.include-coordinator": "true",
            "http-server.http.port": port,
            "discovery.uri": f"http://127.0.0.1:{port}",
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "plugin.dir": folder / "plugin",
        }
        config = folder / "etc" / "config.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        command = [prefix / "bin" / "java", "-Xmx3G", "-XX:TieredStopAtLevel=1"]
        command += ["-Djdk.attach.allowAttachSelf=true", f"-Dconfig={config}"]
        command += ["-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        url = f"trino://tester@127.0.0.1:{port}/memory/default"
        with _server(folder, None, command, url, signal.SIGKILL):
            yield url


@pytest.fixture(scope="session")
def trino_url():
    with trino_server() as url:
        yield url


@pytest.fixture(scope="session")
def postgres_url():
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def mysql_url():
    with mysql_server() as url:
        yield url


@pytest.fixture(scope="session")
def clickhouse_session():
    _need("chdb")
    with open_engine("clickhouse") as engine:
        yield engine.connection


@pytest.fixture(scope="session")
def spark_session():
    _need("pyspark")
    if shutil.which("java") is None and "JAVA_HOME" not in os.environ:
        unavailable("Spark needs Java.")
    with open_engine("spark") as engine:
        yield engine.connection


@pytest.fixture(scope="session", params=[*ENGINES, _SLOW_TRINO])
def engine_spec(request):
    """What `open_engine` and `verify` take, for each engine in turn."""
    fixtures = {
        "postgres": "postgres_url",
        "mysql": "mysql_url",
        "clickhouse": "clickhouse_session",
        "spark": "spark_session",
        "trino": "trino_url",
    }
    name = request.param
    return request.getfixturevalue(fixtures[name]) if name in fixtures else name


@pytest.fixture(scope="session")
def engine(engine_spec):
    """Each engine in turn, open."""
    with open_engine(engine_spec) as opened:
        yield opened
