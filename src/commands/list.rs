//! `slotwise list`.

use std::process::ExitCode;

use dissector::field::{self, Type};
use serde_json::json;
use tests_engine::text_format::format_columns;
use tests_engine::{rules, test_cases};

use crate::output;

/// A field with more values than this shows only its first and last value.
const MAX_LISTED_VALUES: usize = 40;
/// A wider cell shifts the rest of its own row, and does not widen the column.
const MAX_COLUMN_WIDTH: usize = 40;

#[derive(clap::Args)]
pub struct ListCommand {
    #[arg(value_enum, ignore_case = true)]
    catalog: Catalog,
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: ListFormat,
    /// With `tests`: print the YAML source of this built-in test
    #[arg(long, value_name = "ID", conflicts_with = "format")]
    source: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Catalog {
    Rules,
    Tests,
    Fields,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ListFormat {
    Text,
    Json,
    /// The table that the docs contain
    Markdown,
}

struct Listing {
    column_titles: &'static [&'static str],
    /// Each entry as JSON, and as the cells of a table row.
    entries: Vec<(serde_json::Value, Vec<String>)>,
}

impl ListCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if let Some(id) = &self.source {
            anyhow::ensure!(matches!(self.catalog, Catalog::Tests), "--source applies only to `list tests`");
            return output::print_text(test_cases::find_built_in_source(id)?.text()).map(|()| ExitCode::SUCCESS);
        }
        let listing = match self.catalog {
            Catalog::Rules => list_rules(),
            Catalog::Tests => list_tests()?,
            Catalog::Fields => list_fields(),
        };
        match self.format {
            ListFormat::Text => output::print_text(&listing.to_text())?,
            ListFormat::Markdown => output::print_text(&listing.to_markdown())?,
            ListFormat::Json => output::print_json(&listing.entries.iter().map(|(json, _)| json).collect::<Vec<_>>())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list_rules() -> Listing {
    let to_entry = |rule: &rules::RuleMetadata| {
        let values = rule.values.iter().map(|value| value.name).collect::<Vec<_>>().join(", ");
        (json!(rule), [rule.id, &rule.level.to_string(), rule.clause, rule.summary, &values].map(str::to_owned).into())
    };
    Listing {
        column_titles: &["Rule", "Level", "Clause", "Requirement", "Values"],
        entries: rules::list_rules().map(to_entry).collect(),
    }
}

fn list_tests() -> anyhow::Result<Listing> {
    let to_entry = |test_cases::TestStatus { id, title, setup, references, roles, .. }| {
        let json = json!({"id": id, "title": title, "setup": setup, "references": references, "roles": roles});
        (json, vec![id, roles.join(", "), title])
    };
    Ok(Listing {
        column_titles: &["Test", "Roles", "Title"],
        entries: test_cases::list_built_in_tests()?.into_iter().map(to_entry).collect(),
    })
}

fn list_fields() -> Listing {
    let to_entry = |field::FieldEntry { path, declaration }| {
        let (type_name, description, wireshark) =
            (declaration.field_type.to_string(), declaration.description(), declaration.wireshark);
        let mut json = json!({"id": path, "type": type_name, "description": description, "wireshark": wireshark});
        let mut meaning = description.to_owned();
        if let Type::Name(names) = declaration.field_type.item() {
            json["values"] = json!(names);
            meaning += &match names {
                [first, .., last] if names.len() > MAX_LISTED_VALUES => format!(" From {first} to {last}."),
                _ => format!(" One of {}.", names.join(", ")),
            };
        }
        (json, vec![path, type_name, wireshark.join(", "), meaning])
    };
    Listing {
        column_titles: &["Field", "Type", "In Wireshark", "Meaning"],
        entries: field::list_fields().into_iter().map(to_entry).collect(),
    }
}

impl Listing {
    fn to_text(&self) -> String {
        let rows: Vec<_> = self.entries.iter().map(|(_, row)| row).collect();
        format_columns(&rows, MAX_COLUMN_WIDTH).map(|line| line + "\n").collect()
    }

    fn to_markdown(&self) -> String {
        let header = format!("| {} |\n{}|\n", self.column_titles.join(" | "), "|---".repeat(self.column_titles.len()));
        let format_row = |(_, row): &(_, Vec<String>)| format!("| `{}` | {} |\n", row[0], row[1..].join(" | "));
        self.entries.iter().map(format_row).fold(header, |table, line| table + &line)
    }
}
