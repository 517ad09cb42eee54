"""What pyproject.toml cannot say of the Python package."""

from glob import glob

from setuptools import Extension, setup

markers = Extension(
    "opstat._markers",
    ["python/opstat/markers.c"],
    include_dirs=["include"],
    depends=glob("include/**/*.h", recursive=True),
    extra_compile_args=["-O2", "-pthread"],
    extra_link_args=["-pthread"],
)
# CMake has the folder "build".
setup(ext_modules=[markers], options={"build": {"build_base": "build-python"}})
