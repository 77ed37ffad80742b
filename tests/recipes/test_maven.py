"""Maven builds, with JUnit 3, 4 and 5."""

import os
import re
import shutil
import subprocess

import pytest

from hive.gates.static.declared import declared_tests, tagged_requirements
from hive.recipes.detection import detect
from hive.recipes.ecosystems.base import RawRun
from hive.recipes.ecosystems.maven import ECOSYSTEM as MAVEN
from hive.recipes.ecosystems.maven.poms import parsed
from hive.recipes.folders import Folder
from hive.recipes.recipe import Recipe
from hive.recipes.registries import is_outage
from hive.settings.paths import cache_dir
from tests.support.repositories import repository
from tests.support.server import ModelServer
from tests.support.team import Team, asked, brief, build, files, git, hive, plan, task

TESTS, MAIN = "src/test/java/app", "src/main/java/app"
ADD = "package app;\n\npublic class Calc {\n  public static int add(int a, int b) {\n    return a + b;\n  }\n}\n"
PROPERTIES = """<properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>"""
CHECKSTYLE = """<plugin><artifactId>maven-checkstyle-plugin</artifactId><version>3.6.0</version>
<executions><execution><id>style</id><phase>compile</phase><goals><goal>check</goal></goals>
<configuration><checkstyleRules><module name="Checker"><module name="TreeWalker"><module name="UnusedImports"/>
</module></module></checkstyleRules></configuration></execution></executions></plugin>"""
needs_maven = pytest.mark.skipif(not (shutil.which("mvn") and shutil.which("javac")), reason="needs Maven")


def pom(name="calc", more="", uses=(), plugins=""):
    entries = [(*each.split(":"),) for each in uses]
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version></dependency>"
        for group, artifact, version in entries
    )
    return (
        '<project xmlns="http://maven.apache.org/POM/4.0.0">\n  <modelVersion>4.0.0</modelVersion>\n'
        f"  <groupId>app</groupId><artifactId>{name}</artifactId><version>1</version>{PROPERTIES}{more}\n"
        f"  <dependencies>{dependencies}\n  </dependencies>\n  <build><plugins>{plugins}</plugins></build>\n</project>\n"
    )


def surefire(configuration=""):
    return f"<plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.2</version>{configuration}</plugin>"


def java(declaration, body, framework="org.junit"):
    return f"package app;\n\nimport {framework}.*;\n\npublic {declaration} {{\n  {body}\n}}\n"


def cases_of(tree, reports=(), output="", *, succeeded=True, listing=False):
    folder = Folder(tree)
    return MAVEN.read_report(RawRun(folder, MAVEN.detect(folder)[0], reports, output, succeeded, listing))


@pytest.fixture
def inheriting(tree_of):
    excluding = surefire(
        "<configuration><excludes><exclude>**/Slow*.java</exclude></excludes></configuration>"
    )
    nested = '@Test void own(@TempDir Path p) { f("}"); }\n'
    nested += "@Nested class In { @ParameterizedTest @ValueSource(ints = {1}) void deep(int n) {} }"
    return tree_of(
        {
            "pom.xml": pom(plugins=excluding),
            f"{TESTS}/BaseTest.java": java(
                "abstract class BaseTest<T>", "@Test void shared() {}\n  // @Test void gone() {}"
            ),
            f"{TESTS}/ListTest.java": java("class ListTest extends BaseTest<String>", nested),
            f"{TESTS}/OldTest.java": java(
                "class OldTest extends TestCase", "public void testOld() throws Exception {}"
            ),
            f"{TESTS}/SlowTest.java": java("class SlowTest", "@Test void slow() {}"),
            f"{TESTS}/ServerIT.java": java("class ServerIT", "@Test void serves() {}"),
        }
    )


def test_the_listing_has_the_ids_and_files_of_a_real_run(inheriting, tmp_path):
    names = {"ListTest": ["shared", "own(Path)"], "ListTest$In": ["deep(int)[1]"], "OldTest": ["testOld"]}
    (folder := tmp_path / "target/surefire-reports").mkdir(parents=True)
    for group, tests in names.items():
        cases = "".join(f'<testcase classname="app.{group}" name="{name}"/>' for name in tests)
        (folder / f"TEST-app.{group}.xml").write_text(f"<testsuite>{cases}</testsuite>")
    ran = {f"{case.group}::{case.test}": case.file for case in cases_of(inheriting, list(folder.iterdir()))}
    assert {case.id: case.file for case in cases_of(inheriting, listing=True)} == ran
    assert (len(ran), ran["app.ListTest::shared"]) == (4, f"{TESTS}/BaseTest.java")


def test_tests_in_a_folder_of_the_projects_choice_are_found(tree_of):
    own = pom().replace("<build>", "<build><testSourceDirectory>${basedir}/checks</testSourceDirectory>")
    tree = tree_of({"pom.xml": own, "checks/app/ATest.java": java("class ATest", "@Test public void a() {}")})
    assert MAVEN.detect(Folder(tree))[0].is_test("checks/app/ATest.java")
    assert [case.id for case in cases_of(tree, listing=True)] == ["app.ATest::a"]


def test_a_build_that_runs_only_a_suite_is_listed_by_running_it(tree_of):
    only = surefire("<configuration><includes><include>**/All.java</include></includes></configuration>")
    tests = {f"{TESTS}/{name}.java": "" for name in ("All", *(f"A{number}Test" for number in range(5)))}
    listings = [
        MAVEN.detect(Folder(tree_of(tests | {"pom.xml": pom(plugins=each)})))[0].list_tests
        for each in (only, "")
    ]
    assert list(map(bool, listings)) == [False, True]


def test_an_inherited_test_is_run_by_its_heirs(inheriting):
    ((chosen,),) = MAVEN.selection(Folder(inheriting), [f"{TESTS}/BaseTest.java"])
    assert chosen == "-Dtest=app/BaseTest,app/ListTest,app/ListTest$*"


def test_a_module_that_does_not_compile_has_the_compilers_words(tree_of):
    output = (
        "[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal a:b:1:compile (x) on project calc: Compilation failure\n"
        "[ERROR] Calc.java:[3,1] cannot find symbol\n[ERROR] -> [Help 1]\n"
    )
    (case,) = cases_of(tree_of({"pom.xml": pom()}), output=output, succeeded=False)
    assert (case.id, case.message.endswith("cannot find symbol")) == ("::calc", True)


def test_modules_are_one_part_with_the_linters_that_the_build_runs(tree_of):
    bugs = "<plugin><artifactId>spotbugs-maven-plugin</artifactId><executions><execution>"
    bugs += "<goals><goal>check</goal></goals></execution></executions></plugin>"
    contents = {
        "pom.xml": pom(more="<modules><module>core</module></modules>", plugins=CHECKSTYLE + bugs),
        "core/pom.xml": pom("core"),
        f"core/{TESTS}/ATest.java": java("class ATest", "@Test public void a() {}"),
        ".mvn/wrapper/maven-wrapper.properties": "distributionUrl=https://corp.test/apache-maven-3.9.6-bin.zip\n",
    }
    ((part, *_),) = detect(tree_of(contents)).candidates
    assert part.checks[-1].command.endswith(" checkstyle:check@style")
    assert part.unguarded == ("The project's check spotbugs is not run.",)
    assert "apache-maven:3.9.6:tar.gz" in part.setup[1]
    assert MAVEN.selection(Folder(tree_of(contents)), list(contents)[2:3]) == [
        ["-Dtest=app/ATest", "-am", "-pl", "core"]
    ]


def test_the_jdk_of_java_home_is_made_readable(tree_of, tmp_path, monkeypatch):
    (home := tmp_path / "jdk").joinpath("bin").mkdir(parents=True)
    (home / "bin/javac").touch()
    (home / "release").write_text('JAVA_VERSION="1.8.0_402"\n')
    monkeypatch.setenv("JAVA_HOME", str(home))
    assert f"{home}/bin/javac" in MAVEN.detect(Folder(tree_of({"pom.xml": pom()})))[0].requires


@pytest.mark.parametrize(
    ("declaration", "framework", "start"),
    [
        ("class ATest", "org.junit", "@org.junit.Test public"),
        ("class ATest", "org.junit.jupiter.api", "@org.junit.jupiter.api.Test public"),
        ("class ATest extends TestCase", "junit.framework", "public"),
    ],
)
def test_the_canary_joins_the_class_with_the_tests_in_its_framework(declaration, framework, start):
    own = java(declaration, "@Test\n  public void testR2Adds() {}", framework)
    planted = MAVEN.with_canary(f"{own}class Helper {{}}\n", "@other.Test public void testz() {}")
    assert planted == f"{own[:-2]}{start} void testz() {{}} }}\nclass Helper {{}}\n"
    assert list(
        map(tagged_requirements, declared_tests(f"{TESTS}/ATest.java", own, Recipe((MAVEN.defaults,))))
    ) == [{2}]


@pytest.mark.parametrize("own", ["", "  <dependencies/>\r\n", "  <dependencies>\r\n  </dependencies>\r\n"])
def test_a_dependency_goes_among_the_projects_own_and_only_once(tree_of, own):
    others = "  <!-- </dependencies> -->\r\n  <dependencyManagement><dependencies></dependencies></dependencyManagement>\r\n"
    text = f"<project>\r\n  <modelVersion>4.0.0</modelVersion>\r\n{own}{others}</project>\r\n"
    edited = MAVEN.with_packages(Folder(tree_of({"pom.xml": text})), ["a:b:1", "a:b:2"], dev=True)["pom.xml"]
    assert [each.text for each in parsed(edited).iterfind("dependencies/dependency/*")] == [
        "a",
        "b",
        "2",
        "test",
    ]
    assert (others in edited, edited.count("\n")) == (True, edited.count("\r\n"))


def test_the_users_mirror_is_passed_on_with_its_login_and_no_other_secret(tmp_path, monkeypatch):
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><localRepository>/mine</localRepository>'
        "<mirrors><mirror><id>corp</id><url>https://corp.test</url></mirror></mirrors><servers>"
        "<server><id>corp</id><password>${env.CORP}</password></server><server><id>release</id><password>private</password></server>"
        "</servers><profiles><profile><properties><gpg>private</gpg></properties></profile></profiles></settings>"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CORP", "login")
    online, offline = MAVEN.installer_files().values()
    assert [word in online for word in ("corp.test", "login", "private", "/mine")] == [
        True,
        True,
        False,
        False,
    ]
    assert [word in offline for word in ("corp.test", "login")] == [True, False]


def test_a_missing_artifact_is_no_outage():
    assert is_outage(
        "Could not transfer artifact a:b:pom:1 from/to corp (https://corp.test): Connection refused"
    )
    assert not is_outage("Could not find artifact a:b:jar:1 in corp (https://corp.test)")


@pytest.mark.slow
@pytest.mark.toolchain
@needs_maven
def test_modules_with_junit_3_4_and_5_all_run_past_a_failure(installs, tmp_path):
    modules = "<packaging>pom</packaging><modules><module>three</module><module>four</module><module>five</module></modules>"
    nested = "@Nested class In { @RepeatedTest(2) void twice() { Calc.add(1, 2); } }\n  @Test @Disabled void later() {}"
    contents = {
        "pom.xml": pom("all", modules),
        "three/pom.xml": pom("three", uses=["junit:junit:3.8.2"], plugins=surefire()),
        f"three/{TESTS}/OldTest.java": java(
            "class OldTest extends TestCase", "public void testOld() {}", "junit.framework"
        ),
        "four/pom.xml": pom("four", uses=["junit:junit:4.13.2"]),
        f"four/{MAIN}/Calc.java": ADD,
        f"four/{TESTS}/FourTest.java": java("class FourTest", "@Test public void fails() { Assert.fail(); }"),
        "five/pom.xml": pom(
            "five", uses=["org.junit.jupiter:junit-jupiter:5.11.4", "app:four:1"], plugins=surefire()
        ),
        f"five/{TESTS}/FiveTest.java": java("class FiveTest", nested, "org.junit.jupiter.api"),
    }
    ran = hive("recipe", repository(tmp_path / "project", contents), "--json", "--no-model")
    assert ran.status == 0, ran.output
    (part,) = ran.json["parts"]
    assert (part["listed"], part["passed"], part["skipped"], part["shows_red"]) == (4, 3, 1, True)
    assert (part["failed"], ran.json["unguarded"]) == (["app.FourTest::fails"], [])


@pytest.mark.slow
@pytest.mark.toolchain
@needs_maven
def test_a_change_is_held_to_the_old_tests_and_checkstyle_and_gets_its_dependency(installs, tmp_path):
    contents = {
        "pom.xml": pom(uses=["junit:junit:4.13.2"], plugins=CHECKSTYLE),
        f"{MAIN}/Calc.java": ADD,
        f"{TESTS}/CalcTest.java": java(
            "class CalcTest", "@Test public void adds() { Assert.assertEquals(5, Calc.add(2, 3)); }"
        ),
    }
    project = repository(tmp_path / "project", contents)
    body = "public static String of(String text) { return StringUtils.reverse(text); }"
    new = java("class Mirror", body, "org.apache.commons.lang3")
    test = java(
        "class MirrorTest",
        '@Test public void testR1Reverses() { Assert.assertEquals("ba", Mirror.of("ab")); }',
    )
    paths = [f"{MAIN}/Mirror.java", f"{MAIN}/Calc.java"]
    versions = [
        (new, ADD.replace("a + b", "a - b")),
        (new.replace("import", "import java.util.List;\nimport"), ADD),
        (new, ADD),
    ]
    team = Team(
        architect=brief("Mirror.of reverses"),
        planner=plan(
            task(
                files=paths,
                tests=f"{TESTS}/MirrorTest.java",
                packages=["org.apache.commons:commons-lang3:3.17.0"],
            )
        ),
        tester=files({f"{TESTS}/MirrorTest.java": test}),
        coder=[files(dict(zip(paths, each, strict=True))) for each in versions],
    )
    with ModelServer(team) as server:
        ran = build(server, "Add Mirror.of.", "--in", project)

    assert ran.status == 0, ran.output
    assert "passed before now fails: app.CalcTest::adds" in ran.reviews[0]["reason"]
    assert "checkstyle" in ran.reviews[1]["reason"]
    assert "UnusedImports" in asked(server, "coder")[2].text
    assert "      <artifactId>commons-lang3</artifactId>" in git(project, "show", "hive/calc:pom.xml")


@pytest.mark.slow
@pytest.mark.toolchain
@needs_maven
def test_a_new_projects_readme_works(installs, tmp_path):
    main = 'public static void main(String[] words) { System.out.println("sum " + Calc.add(1, 2)); }'
    program = java("class Main", main, "java.util")
    test = java(
        "class CalcTest",
        "@Test void testR1Adds() { Assertions.assertEquals(5, Calc.add(2, 3)); }",
        "org.junit.jupiter.api",
    )
    code = {f"{MAIN}/Calc.java": ADD, f"{MAIN}/Main.java": program}
    team = Team(
        planner=plan(
            task(files=list(code), tests=f"{TESTS}/CalcTest.java"),
            run={"command": "java -jar target/calc.jar"},
        ),
        tester=files({f"{TESTS}/CalcTest.java": test}),
        coder=files(code),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add two numbers, in Java.")

    assert ran.status == 0, ran.output
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ran.project / "README.md").read_text()))
    fetched = next(cache_dir().glob("downloads/*/maven/org/apache/maven/plugins/maven-shade-plugin")).parents[
        4
    ]
    options = f"-Duser.home={tmp_path} -Dmaven.repo.local={fetched}"
    env = {"PATH": f"{os.environ['PATH']}:{os.defpath}", "HOME": str(tmp_path), "MAVEN_OPTS": options}
    done = subprocess.run(["sh", "-ec", script], cwd=ran.project, env=env, capture_output=True, text=True)
    assert (done.returncode, "sum 3" in done.stdout, "Tests run: 1" in done.stdout) == (0, True, True), done
    assert git(ran.project, "status", "--porcelain") == ""
