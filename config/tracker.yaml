# Every setting of tracker_node at its default. Pass a copy as params_file.
/**:
  ros__parameters:
    # Which tracker runs. det-lite suits a small CPU, and det-50 a GPU. (one of det, det-lite, det-50, jonf, jonf-
    # online, jonf-offline)
    tracker: "det"

    # auto, cpu, cuda or cuda:N. auto takes a GPU if there is one. (text)
    device: "auto"

    # CPU threads. More are faster on an idle machine and slower on a busy one. (a whole number from 1 to 64)
    threads: 1

    # Use the fastest precision and runtime of the device; false is plain float32 PyTorch. (true or false)
    fast: true

    # On a CPU with fast, look only near a calm target. False is a little more accurate, in twice the time. (true or
    # false)
    glances: true

    # Searched first for weights and backbones; made by `divtrack download` or `divtrack train`. (text)
    weights_folder: ""

    # The least confidence for TRACKING. Higher trades TRACKING frames for fewer wrong ones. (a number from 0 to 1)
    tracking_confidence: 0.7

    # Below this confidence the target is LOST. (a number from 0 to 1)
    lost_confidence: 0.1

    # While LOST, search the whole image, at about twice the cost of a frame. (true or false)
    redetect: true

    # How far the search size moves to each estimate. Higher follows zoom sooner and drifts more. (a number from
    # 0.01 to 1)
    size_rate: 0.15

    # corners is the one-pass estimator, and the best; iou is DET's IoU predictor; scales is JONF's scale search.
    # (one of corners, iou, scales)
    box_estimator: "corners"

    # DET: samples that a target keeps to learn from. More is steadier and slower. (a whole number from 16 to 256)
    memory_size: 32

    # DET: the weight of a new sample. Higher adapts and forgets sooner. (a number from 0.001 to 0.4)
    learning_rate: 0.015

    # DET: frames that it learns from between steps; 0 turns learning off. (a whole number from 0 to 1000)
    update_interval: 5

    # DET: how the heads are weighed: by the trained network, equally, by peak, or by peak-to-sidelobe ratio. (one
    # of learned, mean, max, psr)
    det_fusion: "learned"

    # DET: track with only this head, to compare it; 0 fuses all. (a whole number from 0 to 1024)
    det_head: 0

    # JONF: frames that it learns from between rounds; 0 turns learning off. (a whole number from 0 to 1000)
    jonf_update_interval: 10

    # JONF: start the online filter by ridge regression; false trains a plain convolution. (true or false)
    jonf_closed_form: true

    # Configure and activate at once; false leaves that to a lifecycle manager. (true or false)
    autostart: true

    # Seconds without a result before a target is published as LOST. Raise it for a slow camera. (a number from 0.05
    # to 60)
    image_timeout: 0.5

    # Targets at once. Each adds a tracker's time to every frame. (a whole number from 1 to 64)
    max_targets: 16

    # Memory for recent images, which decides how old a stamped box may be. (a whole number from 0 to 8192)
    cache_megabytes: 112

    # Most seconds between the stamps of an image and its depth. (a number from 0 to 1)
    depth_tolerance: 0.05

    # Whether the image still has camera_info's distortion. auto says rectified if the topic's name has 'rect'. (one
    # of auto, raw, rectified)
    image_geometry: "auto"
