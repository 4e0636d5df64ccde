from trim_noops.cli import main

main()
