//! Concatenates the scripts and styles into one HTML document, whose content security policy allows only them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use frame::escape::escape_json;
use serde::Serialize;
use sha2::{Digest, Sha256};

macro_rules! assets {
    ($($path:literal),+ $(,)?) => { &[$(include_str!(concat!("../assets/", $path))),+] };
}

const STYLES: &[&str] = assets!["styles/base.css", "styles/layout.css", "styles/diagrams.css"];

/// Each module comes after those that it imports.
const SHARED_MODULES: &[&str] = assets![
    "dom.js",
    "format.js",
    "state.js",
    "components.js",
    "frames.js",
    "views/findings.js",
    "views/tree.js",
    "views/overview.js",
    "views/schedule.js",
    "views/joins.js",
    "views/sequence.js",
    "views/tests.js",
    "views/transactions.js",
    "views/rules.js",
    "views/statistics.js",
    "shell.js",
];
const FILE_MODULES: &[&str] = assets!["report.js"];
const LIVE_MODULES: &[&str] =
    assets!["live/api.js", "live/test_control.js", "live/packets.js", "live/session.js", "live/main.js"];

/// `view` is the result of [`to_embedded_json`].
pub(crate) fn render_with_data(view: &str) -> String {
    render_document(FILE_MODULES, "'none'", &format!("<script type=\"application/json\" id=\"view\">{view}</script>\n"))
}

pub(crate) fn render_without_data() -> String {
    render_document(LIVE_MODULES, "'self'", "")
}

/// Serializes `value` with control characters and `<` escaped, so that the JSON cannot close its `script` element.
pub(crate) fn to_embedded_json(value: &impl Serialize) -> String {
    escape_json(&serde_json::to_string(value).unwrap_or_default()).replace('<', "\\u003c")
}

fn render_document(modules: &[&str], connect_source: &str, data: &str) -> String {
    let (style, script) = (concatenate_files(STYLES.iter()), concatenate_files(SHARED_MODULES.iter().chain(modules)));
    let (style_hash, script_hash) = (compute_csp_hash(&style), compute_csp_hash(&script));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '{script_hash}'; style-src '{style_hash}'; connect-src {connect_source}; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Slotwise</title>
<style>{style}</style>
</head>
<body>
<p>Loading. This page needs JavaScript.</p>
{data}<script type="module">{script}</script>
</body>
</html>
"#
    )
}

/// Removes the import statements, which an inline script cannot resolve. The modules then share one scope.
fn concatenate_files<'a>(files: impl Iterator<Item = &'a &'a str>) -> String {
    let mut is_inside_import = false;
    let lines = files.flat_map(|file| file.lines()).filter(|line| {
        let is_import = is_inside_import || line.starts_with("import ");
        is_inside_import = is_import && !line.ends_with(';');
        !is_import
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

pub(crate) fn compute_csp_hash(text: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(text)))
}
