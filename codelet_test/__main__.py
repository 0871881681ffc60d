import sys

from codelet_test.cli.main import main

sys.exit(main())
