use super::*;
use crate::engine::EngineKind::{self, *};

/// The code of a statement, with `T` for each text and `N` for each quoted name.
fn code(sql: &str, engine: EngineKind) -> String {
    let shown = |token: Token<'_>| match token.kind {
        Kind::Space | Kind::Comment => String::new(),
        Kind::Text => "T".to_owned(),
        Kind::QuotedName => "N".to_owned(),
        _ => token.text.to_owned(),
    };
    let tokens = Lexer::new(sql, &engine.features().syntax).tokens();
    tokens.map_or_else(|cause| cause, |tokens| tokens.into_iter().map(shown).collect())
}

#[test]
fn each_engine_has_its_own_comments_and_quotes() {
    const OPEN: &str = "a ' is not closed";
    for (sql, expected) in [
        // ClickHouse, MySQL, Trino, Hive, SQLite
        ("1 --x\n+1", ["1+1", "1--x+1", "1+1", "1+1", "1+1"]),
        ("1 --\u{1}x", ["1", "1", "1", "1", "1"]),
        ("1 // it's\n+1", ["1+1", OPEN, OPEN, OPEN, OPEN]),
        ("1 # x\n+1", ["1+1", "1+1", "1#x+1", "1#x+1", "1#x+1"]),
        ("1 /* /* */ +1 -- */", ["1", "1+1", "1+1", "1", "1+1"]),
        ("1 /*! +1 */", ["1", "1/*! +1 */", "1", "1", "1"]),
        ("1 /*+ a */", ["1", "1/*+ a */", "1", "1/*+ a */", "1"]),
        ("$a$it's$a$", ["T", OPEN, OPEN, OPEN, OPEN]),
        ("a$b$, c$b$", ["a$b$,c$b$"; 5]),
        (r"'a\' -- '", ["T", "T", "T", "T", "T"]),
        (r"'a\', 1 -- '", ["T", "T", "T,1", "T", "T,1"]),
        (r"`a\`, 1 -- `", ["N", "N,1", "N,1", "N,1", "N,1"]),
        (r#""a""b", 'it''s'"#, ["N,T", "T,T", "N,T", "T,T", "N,T"]),
        ("[it's]", [OPEN, OPEN, OPEN, OPEN, "N"]),
        ("‘a -- b’", ["T", "‘a", "‘a", "‘a", "‘a"]),
    ] {
        assert_eq!([Clickhouse, Mysql, Trino, Hive, Sqlite].map(|engine| code(sql, engine)), expected, "{sql}");
    }
}

#[test]
fn any_text_is_read_whole_or_refused() {
    let pieces = [
        "'", "\"", "`", "\\", "--", "/*", "*/", "#", "$", "$a$", "[", "]", "(", ")", "{{", "}}", "{%", "‘", "’", "é",
        "1e", "-", "2", ".", ",", "/", "\n", " ", "CASE ", " END", "SELECT ", " FROM ", " UNION ", " GROUP ", "BY ",
        " AS ",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..5_000 {
        let sql: String = (0..random.usize(0..10)).filter_map(|_| random.choice(pieces)).collect();
        let engine = random.choice(EngineKind::ALL).unwrap();
        let Ok(tokens) = Lexer::of_template(&sql, &engine.features().syntax).tokens() else { continue };
        assert_eq!(tokens.iter().map(|token| token.text).collect::<String>(), sql);
        let tree = Node::tree(&tokens).unwrap();
        for item in Select::all(&tree).iter().flat_map(Select::items) {
            assert!(operand_length(item.value).is_none_or(|length| length <= item.value.len()));
        }
    }
}
