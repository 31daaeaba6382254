"""Saved reports, in each format."""
import html
import json
import os
import re
import subprocess

from harness import HERE, Case, needs

SAVED = f"{HERE}/reports/format-1.json"


class Show(Case):
    def show(self, report, format):
        return self.cti("show", "-", "--format", format, input=json.dumps(report)).stdout

    def test_text(self):
        self.assertEqual(self.cti("show", SAVED).stdout, """\
cti: job 812.0 timed out after 30 s: 4 ranks on 3 nodes

main  app.c:41                                  3 ranks  0-2
├─ solve  solver.c:88
│  └─ MPI_Barrier                               2 ranks  0-1
└─ exchange  halo.c:23
   └─ ??  libhalo.so+0x40                       1 rank   2 on n2, pid 4412

not read: rank 3 on n3, pid 4413: the node did not answer
""")

    def test_a_scattered_set_is_cut_short_in_text_only(self):
        report = self.saved(SAVED)
        report["groups"][0]["ranks"] = ranks = ",".join(map(str, range(10, 20000, 2)))
        self.assertRegex(self.show(report, "text"), r"MPI_Barrier +9995 ranks  10,12,[\d,]{380,394},…\n")
        self.assertIn(ranks, self.show(report, "html"))

    def test_folded(self):
        self.assertEqual(self.cti("show", SAVED, "--format=folded").stdout,
                         "main;solve;MPI_Barrier 2\nmain;exchange;libhalo.so+0x40 1\n")

    def test_json_keeps_what_it_does_not_know(self):
        report = dict(self.saved(SAVED), later={"a": [1]})
        self.assertEqual(json.loads(self.show(report, "json")), report)

    def test_files_as_editors_save_them(self):
        with open(SAVED) as file:
            text = "\ufeff" + file.read().strip().replace("\n", "\r\n\r\n")
        self.assertEqual(self.cti("show", "-", input=text).stdout, self.cti("show", SAVED).stdout)

    def test_what_is_not_a_report(self):
        for text, words in [("", "line 1"), ("[]", "no format"), ('{"format": 2, "outcome": ""}', "later cti"),
                            ('{"format": 1, "outcome": "", "groups": [{"ranks": "x"}]}', "'groups'")]:
            self.assertIn(words, self.cti("show", "-", input=text, status=1).stderr)

    def test_an_endless_file_is_refused_at_once(self):
        result = self.cti("show", "/dev/zero", status=1)
        self.assertIn("line 1", result.stderr)

    def test_bytes_that_are_not_utf_8_are_escaped(self):
        result = self.cti("show", b"\x9b31m \xe0\x82\x9b \xc3\x9b\xe2\x82\xac \xe2\x82", status=1)
        self.assertIn(r"\x9b31m \xe0\x82\x9b Û€ \xe2\x82", result.stderr)

    def test_names_stay_text(self):
        name = "</script><img src=x>\"\033[2J\u009b;\n"
        report = json.loads(re.sub(r'"(solve|n2|/src/halo.c|812.0)"', lambda _: json.dumps(name), json.dumps(self.saved(SAVED))))
        for format in "text", "json", "folded", "html":
            self.assertNotRegex(self.show(report, format), "[\033\u009b]")
        self.assertNotIn("<img", self.show(report, "html"))
        self.assertEqual([line.count(";") for line in self.show(report, "folded").splitlines()], [2, 2])

    @needs("chromium")
    def test_the_page_folds_and_searches_in_a_browser(self):
        page = self.cti("show", SAVED, "--format=html").stdout
        self.assertNotRegex(page, r"src=|href=|url\(|@import")
        visit = """<script>
          const shown = () => [...document.querySelectorAll(".frame b")].filter(e => e.checkVisibility()).map(e => e.textContent);
          const type = text => { search.value = text; search.dispatchEvent(new Event("input")); return shown(); };
          const click = id => { document.getElementById(id).click(); return shown(); };
          document.title = JSON.stringify([shown(), click("fold"), type("HALO"), type("1"), type("absent"), type("")]);
        </script>"""
        with open("page.html", "w") as file:
            file.write(page.replace("</body>", visit + "</body>"))
        browser = subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--user-data-dir=profile", "--dump-dom", "file://" + os.path.abspath("page.html"),
             *(["--no-sandbox"] if os.geteuid() == 0 else [])],
            capture_output=True, text=True, timeout=120, env=dict(os.environ, HOME=os.getcwd()))
        title = re.search("<title>(.*)</title>", browser.stdout)
        self.assertTrue(title, browser.stderr)
        everything = ["main", "solve", "MPI_Barrier", "exchange", "??"]
        self.assertEqual(json.loads(html.unescape(title[1])),
                         [everything, ["main"], ["main", "exchange", "??"], everything[:3], [], everything])
