from hive.recipes.ecosystems.base import Ecosystem
from hive.recipes.recipe import Part


class Pending(Ecosystem):
    defaults = Part(ecosystem="rust")


ECOSYSTEM = Pending()
