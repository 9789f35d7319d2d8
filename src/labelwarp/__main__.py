from labelwarp.cli import main

main()
