# make demo [SOURCE=video.mp4 BOX=L,T,W,H] [VIEWER=1] [TRACKER=det]
.PHONY: build demo test soak gpu-check docs
RUN := scripts/on_loopback.sh

.venv/ready: .python-version setup.py requirements-dev.txt wheel_ros/requirements.txt scripts/set_up.sh
	scripts/set_up.sh
	touch $@

build: .venv/ready
	scripts/build.sh
	.venv/bin/divtrack download --tracker det

demo: build
	$(RUN) python -m divtrack_ros.ros.demo --source "$$SOURCE" --box "$$BOX" --tracker "$${TRACKER:-det}" $(if $(VIEWER),--viewer)

test: build
	.venv/bin/divtrack download
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	$(RUN) python -m pytest --numprocesses 2 --dist loadgroup

soak: build
	$(RUN) python test/soak.py

gpu-check:
	python3 -m pytest test/test_networks.py test/test_batching.py -k "every_path and cuda"
	python3 -m divtrack_ros.cli bench --device cuda --tracker det --tracker det-50 --tracker det-plain --tracker det-50-plain

docs: build
	$(RUN) python -m divtrack_ros.ros.reference
