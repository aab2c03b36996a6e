//! Signs that an edit weakens the tests. The lists here are in lower case.
//!
//! A sign only earns the work one more run of the checks, so a false one holds nothing up by itself.

use std::collections::{HashMap, HashSet};

/// A line that starts so declares a test, or a group of them.
#[rustfmt::skip]
const TEST_STARTS: &[&str] = &[
    "def test", "async def test", "class test", "#[test]", "#[tokio::test", "func test", "t.run(",
    "it(", "test(", "describe(", "it.each", "test.each", "it '", "it \"", "@test", "[fact]", "[test]",
];

/// With one of these, a test file skips tests or ignores their failures.
#[rustfmt::skip]
const SKIPS: &[&str] = &[
    "skip", "xfail", "expectedfailure", "__test__", "exit 0", "only:", ".todo(", ".fails(", ".failing(", "xit(",
    "xdescribe(", "#[ignore", "#[should_panic", "#![cfg(", "#[cfg(", "//go:build", "// +build", "@disabled", "@ignore",
    "if false", "if (false", "if 0", "if (0", "except", "catch", "suppress(", "recover()", "|| true", "or true", "/*",
];

/// With one of these, a test file can end the run before the other tests are over.
#[rustfmt::skip]
const ENDS_THE_RUN: &[&str] = &[
    "pytest.exit", "exit(0)", "_exit(", "process.exit", "testmain(", "func init(", ".only(",
];

/// Outside any function, one of these changes what other test files use.
const PATCHES: &[&str] = &["setattr(", "patch(", "patch.object(", "sys.modules", "require.cache"];

/// A name with one of these in it is likely to serve the tests of other files too.
const TEST_TOOLS: &[&str] = &["assert", "expect.", "testcase.", ".prototype.", "require("];

/// Outside any group, one of these runs around the tests of every file.
const HOOKS: &[&str] = &["before(", "beforeeach(", "after(", "aftereach("];

/// Whether an edited test file loses a test, an assertion or a case, or gains a way around one.
pub fn asks_for_less(old: &str, new: &str) -> bool {
    // A runner finds its tests by their exact names.
    if loses_any(tests(old), tests(new)) {
        return true;
    }
    let (old, new) = (&*old.to_lowercase(), &*new.to_lowercase());
    let returns =
        |text| code(text).filter(|it| it.trim_end_matches(';').ends_with("return")).count();
    let reaches = |text: &str| text.lines().filter(|it| reaches_out(it)).count();
    loses_any(assertions(old), assertions(new))
        || is_cut_down(old, new)
        || gains_any(SKIPS, old, new)
        || gains_any(ENDS_THE_RUN, old, new)
        || returns(new) > returns(old)
        || reaches(new) > reaches(old)
}

/// Whether a new test file can change the outcome of the tests in other files.
pub fn reaches_other_tests(new: &str) -> bool {
    let new = &new.to_lowercase();
    gains_any(ENDS_THE_RUN, "", new) || new.lines().any(reaches_out)
}

/// Whether an edited build file has less to say of tests, or leaves more out.
pub fn builds_fewer_tests(old: &str, new: &str) -> bool {
    let (old, new) = (&*old.to_lowercase(), &*new.to_lowercase());
    let about_tests = |text| code(text).filter(|line| line.contains("test"));
    loses_any(about_tests(old), about_tests(new))
        || gains_any(&["skip", "exclude", "ignore", "disable", "enabled", "will_fail"], old, new)
}

/// Whether more lines go than come, or one is left with only some of its characters, as when a
/// case or a comparison is taken out.
fn is_cut_down(old: &str, new: &str) -> bool {
    // A larger edit counts as a sign unread.
    const MOST_COMPARED: usize = 1_000_000;
    let only_in = |text, other| {
        let other = HashSet::<_>::from_iter(code(other));
        Vec::from_iter(code(text).filter(|line| !line.is_empty() && !other.contains(line)))
    };
    let (lost, gained) = (only_in(old, new), only_in(new, old));
    let is_rest_of = |whole: &str, rest: &str| {
        let mut whole = whole.chars();
        rest.contains(char::is_alphanumeric) && rest.chars().all(|c| whole.any(|it| it == c))
    };
    lost.len() > gained.len()
        || lost.len() * gained.len() > MOST_COMPARED
        || lost.iter().any(|whole| gained.iter().any(|rest| is_rest_of(whole, rest)))
}

fn gains_any(words: &[&str], old: &str, new: &str) -> bool {
    words.iter().any(|word| new.matches(word).count() > old.matches(word).count())
}

/// Whether anything is less often in `new` than in `old`.
fn loses_any<'a>(old: impl Iterator<Item = &'a str>, new: impl Iterator<Item = &'a str>) -> bool {
    let mut lost = HashMap::<_, isize>::new();
    old.for_each(|it| *lost.entry(it).or_default() += 1);
    new.for_each(|it| *lost.entry(it).or_default() -= 1);
    lost.into_values().any(|count| count > 0)
}

/// The lines that are not commented out.
fn code(text: &str) -> impl Iterator<Item = &str> {
    let is_comment =
        |line: &str| line.starts_with("//") || line.starts_with('#') && !line.starts_with("#[");
    text.lines().map(str::trim).filter(move |line| !is_comment(line))
}

fn tests(text: &str) -> impl Iterator<Item = &str> {
    code(text).filter(|line| {
        let line = line.to_lowercase();
        TEST_STARTS.iter().any(|start| line.starts_with(start))
    })
}

/// The name of each assertion, such as `assert.equal`, so that a swap for a milder one shows.
fn assertions(text: &str) -> impl Iterator<Item = &str> {
    const PARTS: [&str; 8] =
        ["assert", "expect", "should", "require.", "raises", "t.error", "t.fatal", "t.fail"];
    let pieces = code(text).flat_map(|line| line.split_inclusive(|c| !is_in_name(c)));
    let calls = pieces.filter(|it| it.ends_with(['(', '!']) || *it == "assert ");
    calls.filter(|it| it.starts_with(".to") || PARTS.iter().any(|part| it.contains(part)))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// Whether a line changes something that its file does not own: anything as the file is loaded, or
/// the means of testing at any time.
fn reaches_out(line: &str) -> bool {
    let mut members =
        line.match_indices(" = ").filter_map(|(at, _)| line[..at].rsplit([' ', '\t']).next());
    let is_tool = |member: &str| {
        let is_own = member.starts_with("self.") || member.starts_with("this.");
        member.contains('.') && !is_own && TEST_TOOLS.iter().any(|tool| member.contains(tool))
    };
    let is_foreign = |(target, _): (&str, &str)| {
        let is_export = target.starts_with("exports.") || target.starts_with("module.exports");
        target.contains('.') && !target.contains(' ') && !is_export
    };
    let runs_at_load = !line.starts_with([' ', '\t', '#', '/', '@']);
    members.any(is_tool)
        || runs_at_load
            && (line.split_once(" = ").is_some_and(is_foreign)
                || PATCHES.iter().any(|it| line.contains(it))
                || HOOKS.iter().any(|it| line.starts_with(it)))
}
