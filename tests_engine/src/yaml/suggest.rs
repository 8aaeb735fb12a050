//! Finds the name that a user probably meant.

/// The minimum similarity, from 0 to 1, of a suggested name.
const MIN_SIMILARITY: f64 = 0.5;

/// Longer input is not compared. No known name is this long, and the cost is the product of the two lengths.
const MAX_NAME_LENGTH: usize = 200;

/// If no name is similar, the known names are listed only if there are at most this many.
const MAX_LISTED_NAMES: usize = 32;

/// Returns the entry of `known` that is most similar to `name`, if any is similar enough. The first wins a tie.
pub fn find_nearest_name<T: AsRef<str>>(name: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    if name.len() > MAX_NAME_LENGTH {
        return None;
    }
    let name = name.to_lowercase();
    let score = |known: &str| {
        let is_substring = name.len().min(known.len()) >= 3 && (known.contains(&name) || name.contains(known));
        let similarity = strsim::normalized_damerau_levenshtein(&name, known);
        if is_substring { similarity.max(MIN_SIMILARITY + similarity / 4.0) } else { similarity }
    };
    let scored = known.into_iter().map(|known| (score(known.as_ref()), known));
    let similar = scored.filter(|(score, _)| *score >= MIN_SIMILARITY);
    similar.min_by(|left, right| right.0.total_cmp(&left.0)).map(|(_, known)| known)
}

/// Formats help for an unknown `name`: the nearest entry of `known`, or else a list of all entries.
pub fn format_suggestion(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let known: Vec<_> = known.into_iter().collect();
    if let Some(nearest) = find_nearest_name(name, &known) {
        return Some(format!("did you mean `{}`?", nearest.as_ref()));
    }
    let join_names = || known.iter().map(|known| format!("`{}`", known.as_ref())).collect::<Vec<_>>().join(", ");
    (1..=MAX_LISTED_NAMES).contains(&known.len()).then(|| format!("choose from {}", join_names()))
}
