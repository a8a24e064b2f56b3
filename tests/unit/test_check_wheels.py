import runpy

from tests.support import ROOT


def test_a_package_lacks_a_wheel_only_where_it_is_needed_and_no_tag_fits():
    lacking = runpy.run_path(str(ROOT / "scripts/check_wheels.py"))["lacking"]

    def package(name, *tags, **more):
        return {"name": name, "version": "1", "wheels": [{"url": f"x/{name}-1-{tag}.whl"} for tag in tags], **more}

    packages = [
        package("pure", "py3-none-any"),
        package("stable", "cp311-abi3-win_amd64", "cp311-abi3-macosx_11_0_arm64"),
        package("older", "cp311-cp311-win_amd64", "cp311-cp311-macosx_10_9_universal2"),
        package("unix", "py3-none-macosx_15_0_x86_64", marker="sys_platform != 'win32'"),
    ]
    assert list(lacking(packages, "Windows, x86-64", (3, 11))) == []
    assert list(lacking(packages, "Windows, x86-64", (3, 14))) == ["older 1"]
    assert list(lacking(packages, "macOS 14, Intel", (3, 11))) == ["stable 1", "unix 1"]
