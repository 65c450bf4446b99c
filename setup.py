"""`pip install .` gives the library and the `divtrack` command. colcon builds the ROS package from CMakeLists.txt."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))

setup(
    name="divtrack_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",  # the node runs in the Python of its ROS, and Humble has 3.10
    packages=find_packages(include=["divtrack_ros", "divtrack_ros.*"]),
    package_data={"divtrack_ros": ["weights/*.safetensors", "viewer/static/*", "py.typed"]},
    install_requires=[
        "aiohttp>=3.9",
        "greenlet>=3",
        "huggingface_hub>=0.24",
        "matplotlib>=3.6",
        "numpy>=1.24",
        "onnx>=1.17",
        "onnxruntime>=1.21",
        "onnxscript>=0.7",
        "opencv-contrib-python-headless>=4.11",
        "pillow>=10",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "torch>=2.6",
        "tqdm>=4.60",
    ],
    extras_require={"drones": ["mcos-decoder"], "vot": ["vot-trax>=4"]},
    entry_points={"console_scripts": ["divtrack = divtrack_ros.cli.main:main"]},
)
