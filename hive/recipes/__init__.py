"""How a project is set up and checked: recipes, their ecosystems, and the places where they run."""
