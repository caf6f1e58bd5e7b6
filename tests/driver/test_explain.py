"""The page of `treadle explain`, in Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.oracles import CASES, clang_cuda, tool
from treadle.cli.main import main

EVIL = "</script><script>document.title='owned'</script><img src=x onerror=alert(1)>"
HOSTILE = f"""; {EVIL} DATA
define ptx_kernel void @"{EVIL}"(ptr %"<b>p") {{
"<script>":
  %slot = alloca i32
  store i32 6, ptr %slot
  %"<i>" = load i32, ptr %slot
  store i32 %"<i>", ptr %"<b>p"
  ret void
}}
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which(tool("chromium"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in flags.split() + ["disable-sync", "window-size=1600,900"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which(tool("chromedriver")))) as driver:
        yield driver


def show(browser, path, target="sm_90"):
    page = path.with_name("page.html")
    assert main(["explain", str(path), "-t", target, "-o", str(page)]) == 0
    browser.get(page.as_uri())
    assert not browser.get_log("browser")


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def choose(browser, selector, text):
    browser.find_elements(By.CSS_SELECTOR, selector)[
        [text in each for each in texts(browser, selector)].index(True)
    ].click()


@pytest.mark.parametrize("target", ["sm_90", "spirv64", "gfx90a"])
@pytest.mark.slow
def test_names_stay_text_and_lines_light_their_relatives(browser, tmp_path, target):
    path = tmp_path / "<script>.ll"
    path.write_text(f'target triple = "nvptx64-nvidia-cuda" {HOSTILE}')
    show(browser, path, target)
    assert browser.title.endswith(f"<script>.ll for {target}") and texts(browser, "option") == [EVIL]
    assert len(texts(browser, "script")) == 2 and not texts(browser, "img, b, i")
    assert "<script>" in texts(browser, "#graph text")[0]
    choose(browser, "#stages button", "sroa")
    assert any("alloca" in line for line in texts(browser, "#ir .removed"))
    choose(browser, "#source div", 'store i32 %"<i>"')
    assert "store i32 6" in texts(browser, "#ir .lit.added")[0]
    assert any(word in "".join(texts(browser, "#output .lit")) for word in ("st.global", "OpStore", "store i32 6"))


def test_the_source_is_the_cuda_file_beside_the_input(browser, tmp_path):
    source = (CASES.parents[1] / "examples/matmul.cu").read_text()
    (tmp_path / "matmul.cu").write_text(source)
    (tmp_path / "matmul.ll").write_text(
        clang_cuda(f'#line 1 "/elsewhere/matmul.cu"\n{source}', "-O1", "-gline-tables-only")
    )
    show(browser, tmp_path / "matmul.ll")
    choose(browser, "#output div", "fma.rn")
    assert "+=" in texts(browser, "#source .lit")[0]
    assert "registers" in "".join(texts(browser, "#resources div")) and " ms" in texts(browser, "#times small")[0]
    assert len(texts(browser, "#graph rect")) > 2 and texts(browser, "#graph path.back")
    browser.find_element(By.TAG_NAME, "body").send_keys(Keys.DOWN)
    assert texts(browser, "#stage")[0].startswith("IR after")
