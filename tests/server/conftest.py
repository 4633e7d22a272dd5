"""Servers on tiny models. Those of module scope or wider must be left idle by each test."""

import pytest
from server_harness import Server
from server_models import write_models


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_models(folder)
    return folder


@pytest.fixture(scope="session")
def running_servers(myna, models, tmp_path_factory):
    servers = {}

    def get(name, *flags):
        if (name, flags) not in servers:
            command = [myna, "serve", "-m", models / name, "-a", name, "-c", 4096, "--temp", 0]
            servers[name, flags] = Server([*command, *flags], tmp_path_factory.mktemp(name) / "log")
        return servers[name, flags]

    yield get
    for server in servers.values():
        server.stop()


@pytest.fixture
def scripted(running_servers):
    return running_servers("scripted")


@pytest.fixture
def dense(running_servers):
    return running_servers("dense")


@pytest.fixture(params=["dense", "windowed", "recurrent"])
def each_kind(request, running_servers):
    return running_servers(request.param)


@pytest.fixture
def start(myna, models, tmp_path):
    """Starts a server of the test's own."""
    servers = []

    def start_server(*flags, model="scripted", program=(myna, "serve"), **options):
        command = [*program, *(["-m", models / model] if model else []), *flags]
        servers.append(Server(command, tmp_path / f"log{len(servers)}", **options))
        return servers[-1]

    yield start_server
    for server in servers:
        server.stop()
