"""Lets the commands in tox.ini share one environment, so that torch is installed once."""

from tox.plugin import impl
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner
from tox.tox_env.register import ToxEnvRegister


class SharedRunner(VirtualEnvRunner):
    @staticmethod
    def id() -> str:
        return "shared"

    def setup(self) -> None:
        # tox rebuilds a folder that was last used under another name, so put ours on it first.
        if (self.env_dir / ".tox-info.json").exists():
            with self.cache.compare({"name": self.name, "type": type(self).__name__}, "ToxEnv"):
                pass
        super().setup()


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(SharedRunner)
