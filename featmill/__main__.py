from featmill.cli import main

main()
