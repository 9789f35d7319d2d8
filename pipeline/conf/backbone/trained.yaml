# Conv4 and ResNet-12, trained from scratch on the preset's schedule.
backbone: {frozen: false}
