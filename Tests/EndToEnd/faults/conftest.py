import contextlib

import pytest

from EndToEnd.faults.fault_rig import furnish
from EndToEnd.faults.fault_stages import Stage, SystemStage
from EndToEnd.faults.fault_sweep import Operation, Sweep
from EndToEnd.support.login_machine import Machine


@pytest.fixture
def sweep(request, record_property):
    def run(stage, command, **options):
        sweep = Sweep(stage, Operation(command, **options), request.node.name)
        sweep.rehearse()
        sweep.cut_the_power()
        sweep.fail_the_calls()
        record_property("tally", dict(sweep.counts))
        if sweep.findings:
            pytest.fail("\n".join(sweep.findings), pytrace=False)
        return sweep

    return run


@pytest.fixture(params=["software", "tpm"])
def device_key(request):
    return request.param


@pytest.fixture
def empty(home, fault_library, device_key, new_chip):
    with contextlib.closing(Stage(home, fault_library)) as stage:
        if device_key == "tpm":
            stage.plug_in(new_chip())
        yield stage


@pytest.fixture
def stage(empty):
    return furnish(empty)


@pytest.fixture
def system(home, new_home, fault_library):
    with contextlib.closing(SystemStage(Machine(home), new_home(), fault_library)) as stage:
        stage.wake()
        yield stage
