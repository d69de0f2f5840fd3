"""Opening models saved in format 1. Nothing outside this folder knows that layout.

Format 1 files are ordinary pickles of the estimators, so they name private modules and
classes. `layout` keeps those names resolving, and `migrate` then brings each
estimator's state up to date, with the help of one module for each family of estimators.
"""

import sys

from sklearn_omics._core.saving import MIGRATIONS
from sklearn_omics._format1.layout import OldModuleFinder
from sklearn_omics._format1.migrate import migrate

# Pickle imports sklearn_omics, and so this module, before any module that it names.
sys.meta_path.insert(0, OldModuleFinder())
MIGRATIONS[1] = migrate
