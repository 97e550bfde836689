"""Imports Luigi, also where `luigi.cfg` would make that fail.

Luigi reads the file while it is imported. If it cannot, we keep it from trying, and `tasks.configuration`
gives it the values or says what is wrong. The `luigi` command imports Luigi before us, so this
cannot help there.
"""

import importlib
import sys
from configparser import ConfigParser

from pipeline.config_file import config_paths, luigi_can_read

if "luigi" not in sys.modules and not all(map(luigi_can_read, config_paths())):
    from unittest.mock import patch

    with patch.object(ConfigParser, "read", return_value=[]):
        importlib.import_module("luigi")
