from poselab_batch.cli import main

main()
