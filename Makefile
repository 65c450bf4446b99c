# make demo [SOURCE=video.mp4 BOX=L,T,W,H] [VIEWER=1] [TRACKER=det]
.PHONY: build demo test soak docs
RUN := scripts/on_loopback.sh

.venv/ready: setup.py requirements-dev.txt wheel_ros/requirements.txt scripts/set_up.sh
	scripts/set_up.sh
	touch $@

build: .venv/ready
	scripts/build.sh
	.venv/bin/divtrack download

demo: build
	$(RUN) python -m divtrack_ros.ros.demo --source "$$SOURCE" --box "$$BOX" --tracker "$${TRACKER:-det}" $(if $(VIEWER),--viewer)

test: build
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	$(RUN) python -m pytest

soak: build
	$(RUN) python test/soak.py

docs: build
	$(RUN) python -m divtrack_ros.ros.reference
