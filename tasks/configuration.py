"""Gives Luigi the values of `luigi.cfg` as `pipeline.config_file` reads them, and our defaults."""

import sys
from collections.abc import Collection, Mapping

import luigi
from luigi.configuration import get_config
from luigi.task_register import Register

from extractors.support.errors import InputError
from pipeline.config_file import ConfigFile, Values, checked_values, read_files
from tasks import defaults


class _Configuration:
    """Files are read on import and by `tasks.run`, so an edit does not change a run that has begun."""

    def __init__(self) -> None:
        self._files: list[ConfigFile] = []
        self._unreadable: InputError | None = None
        self._applied_for: object = None
        self._keys_set: list[tuple[str, str]] = []

    def read(self) -> None:
        """Read the files of the working folder. An error is kept for `apply`, so that importing works."""
        try:
            files, self._unreadable = read_files(), None
        except InputError as error:
            files, self._unreadable = [], error
        if files != self._files:
            self._files, self._applied_for = files, None

    def apply(self, keys_by_task: Mapping[str, Collection[str]]) -> None:
        """Check the files against the tasks that exist now, and put their values in Luigi's hands."""
        if self._unreadable:
            raise self._unreadable
        if self._applied_for is keys_by_task:
            return
        values = checked_values(self._files, keys_by_task, Register.task_names())
        _check_luigis_values(values)
        config = get_config()
        for section, key in self._keys_set:
            if config.has_section(section):
                config.remove_option(section, key)
        self._keys_set = [(section, key) for section in values for key in values[section]]
        for section, key in self._keys_set:
            config.set(section, key, values[section][key].replace("%", "%%"))
        self._keys_set += defaults.apply(sys.argv[1:])
        self._applied_for = keys_by_task


def _check_luigis_values(values: Values) -> None:
    for section in (luigi.interface.core, luigi.worker.worker):
        parameters = dict(section.get_params())
        for key, value in values.get(section.__name__, {}).items():
            if parameter := parameters.get(key.replace("-", "_")):
                try:
                    parameter.parse(value)
                except ValueError:
                    raise InputError(f"luigi.cfg: [{section.__name__}] {key} cannot be {value!r}") from None


configuration = _Configuration()
