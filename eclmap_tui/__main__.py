from eclmap_tui.cli.main import console

console()
