database:
    password: ENC[AES256_GCM,data:RtderW1dLftxkBDlJfJCz1inmRi2,iv:iipyJFzOo5ViFemoxfGxhnjR8IjgkicjmmkP7qHxRaQ=,tag:1QUwZYgxTYsxrbCNKPy08g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBaeDNwMGlwak00ZjRsdVJD
            RFVEOE1hQkJDWEwwTnpPOHl1SnBuTmtZdnljCnpmaDJib2U4QXFhb21kTHhqRlVy
            Ukp5QXF0SmFFVXVsMEFjWDhYK3lZSE0KLS0tIGVNUGJKZXFRdjlrMkpOWnhVZ0hz
            K2FSM3NHbDZqU3NHM09TRzV2anRyaFUKotXvp1RQjQmis5Uj4aA55IMnqojbbR0X
            YzvSf60uE8106n5iBThgpqhyRPF2eoIjyNAoYu+dyN3zN7AoDbwblw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age176vdqg8qky8usmnj5rxs4sh7musqa5gdnv338a9q0cmx6etsey8snsglql
    lastmodified: "2026-12-30T04:06:11Z"
    mac: ENC[AES256_GCM,data:UG7EFnluq8JJRcnCxUI3KBLHttXhNqVwyK9PE/CEIYAau1CoV5IUMe012rYigsPlxm+L1KuQMQVWfvkJHPoqCWiMcaRjM7YLeKpe1mnyfc0OL7lf9IKJKYlb/rd7HIy0zJBZU9/CGOKmAXKjEg2QiwgkL+sL18oJ1COKsop4QGE=,iv:Yv/Ro9ONw9fUgvhX24E+lXy6Xi4sbTH1cu7BO7ffYEg=,tag:3hQzuPLNE4cMBR5dZ8eYGg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
