"""Model-labelled ideas. The two in a pair are related, and no two pairs are."""

PAIRS = [
    ("A CLI calculator", "A scientific calculator with variables and history"),
    ("A command-line todo list with due dates", "A todo app that syncs tasks to a JSON file"),
    ("A web scraper for book prices", "Scrape headlines from a news site"),
    ("Convert Markdown files to HTML", "A static blog generator that renders Markdown posts"),
    ("A URL shortener service", "A small API that shortens links and counts clicks"),
    ("A tool that removes duplicate rows from a CSV file", "Merge two CSV files by a key column"),
    ("A terminal snake game", "A snake game for two players with a high score table"),
    ("A password generator", "Check how strong a password is"),
    ("A pomodoro timer for the terminal", "A countdown timer that rings a bell"),
    ("Track my monthly expenses by category", "A personal budget planner with spending reports"),
    ("A sudoku solver", "Generate sudoku puzzles of varying difficulty"),
    ("Resize all images in a folder", "Make thumbnails of my photos"),
    ("Summarise errors in nginx logs", "A log viewer that filters by level and time"),
    ("Show the weather forecast for a city", "A script that warns me when it will rain tomorrow"),
    ("写一个命令行记账工具", "做一个可以按月统计的记账程序"),
    ("写一个背单词的命令行工具", "帮我做一个单词卡片复习程序"),
]


def score(memory):
    """Remember the first idea of each pair and recall with the second. Returns hits and strays."""
    for number, (idea, _) in enumerate(PAIRS):
        memory.remember("projects", idea, [idea], str(number))
    hits, strays = 0, []
    for number, (_, idea) in enumerate(PAIRS):
        recalled = memory.recall(idea, len(PAIRS))
        hits += any(record.build == str(number) for record in recalled)
        strays += [(idea, record.text) for record in recalled if record.build != str(number)]
    return hits, strays
