"""The console in Chromium, as a user sees it: by its words, and not by its markup."""
import json
import urllib.parse

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from tests.harness.site import SECRETS
from tests.harness.waiting import wait_for

TOKEN = SECRETS["TIDEMARK_TOKEN"]
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings",
         "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def start_chromium():
    options = webdriver.ChromeOptions()
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS:
        options.add_argument(flag)
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


class Console:
    """One tab, which has storage of its own."""

    def __init__(self, browser, site):
        self.browser, self.site = browser, site
        self.script = browser.execute_script

    def __enter__(self):
        self.browser.switch_to.new_window("tab")
        self.resize(1280, 900)
        return self

    def __exit__(self, *_):
        print(self.text("body"))
        faults = [entry for entry in self.browser.get_log("browser") if entry["source"] != "network"]
        self.browser.close()
        self.browser.switch_to.window(self.browser.window_handles[0])
        assert not faults, "an exception, or a breach of the security policy"

    def resize(self, width, height):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                     {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme):
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                     {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def visit(self, fragment=""):
        self.browser.get(f"{self.site.coordinators[0].url}/#{fragment}")

    def open(self, **view):
        """Signs in by link, and goes to the overview, or to a view such as run=1."""
        self.visit(f"token={TOKEN}")
        self.sees("Sign out", within="#bar")
        if view:
            self.visit("/" + urllib.parse.urlencode(view))

    def find(self, selector):
        return wait_for(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))[0]

    def texts(self, selector):
        found = self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)
        return [" ".join(text.split()) for text in found]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def sees(self, *phrases, within="main"):
        wait_for(lambda: all(phrase in self.text(within) for phrase in phrases))

    def rows(self, title):
        return self.texts(f"{panel(title)} tbody tr")

    def press(self, label, within="main"):
        """Clicks the first button or link of that name, once there is one."""
        def attempt():
            try:
                controls = self.browser.find_elements(By.CSS_SELECTOR, f"{within} :is(button, a)")
                return next((control.click() or True for control in controls if control.text == label), False)
            except StaleElementReferenceException:
                return False
        wait_for(attempt)

    def type(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def focus(self):
        return self.browser.switch_to.active_element


def panel(title):
    return f"section[aria-label={json.dumps(title)}]"
