from foldin.cli import main

main()
