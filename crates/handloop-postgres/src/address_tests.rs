use super::parse;

fn mode(url: &str) -> String {
    format!("{:?}", parse(&format!("postgres://app:dummy@{url}")).unwrap().get_ssl_mode())
}

#[test]
fn a_server_on_another_machine_is_verified_unless_the_url_says_otherwise() {
    for url in [
        "db.example/app",
        "192.0.2.1/app",
        "localhost/app?host=db.example",
        "localhost/app?hostaddr=192.0.2.1",
        "db.example/app?sslmode=verify-ca",
        "db.example/app?sslmode=require&sslrootcert=ca.crt",
    ] {
        assert_eq!(mode(url), "VerifyFull", "{url}");
    }
    for url in ["localhost/app", "127.0.0.1/app", "[::1]/app", "db/app?host=/run/postgresql"] {
        assert_eq!(mode(url), "Prefer", "{url}");
    }
    assert_eq!(
        mode("db.example/app?sslmode=disable&connect_timeout=5&channel_binding=prefer"),
        "Disable"
    );
}

#[test]
fn a_parameter_that_would_be_passed_over_is_refused_by_name() {
    for parameter in [
        "channel_binding=require",
        "gssencmode=require",
        "sslcrl=a.crl",
        "ssl=true",
        "sslMode=require",
    ] {
        let error = parse(&format!("postgres://app:dummy@localhost/app?{parameter}")).unwrap_err();
        assert!(error.to_string().contains(parameter.split('=').next().unwrap()), "{error}");
    }
}
