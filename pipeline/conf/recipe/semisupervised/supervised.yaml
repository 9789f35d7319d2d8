# SSL+W: without a decoder, the anchors are the only way in for unlabelled images.
warp: {unlabelled_anchors: 500}
