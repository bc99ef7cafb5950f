"""Make an operator, an account with JetStream and its user, in the current folder.

Writes operator.conf for the server to include, user.creds, and stranger.creds, whose account the server does not know.
"""
import base64
import binascii
import json
import os
import subprocess
import tempfile

OPERATOR, ACCOUNT, USER, SEED = 14 << 3, 0, 20 << 3, 18 << 3
PKCS8_OF_ED25519 = bytes.fromhex("302e020100300506032b657004220420")


def nkey(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def base64url(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Key:
    def __init__(self, kind):
        self.secret = os.urandom(32)
        self.seed = nkey(bytes([SEED | kind >> 5, (kind & 31) << 3]) + self.secret)
        self.public = nkey(bytes([kind]) + self.openssl("pkey -inform DER -in key -pubout -outform DER")[-32:])

    def openssl(self, words, text=""):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            for name, content in ("key", PKCS8_OF_ED25519 + self.secret), ("text", text.encode()):
                with open(os.path.join(folder, name), "wb") as file:
                    file.write(content)
            return subprocess.check_output(["openssl", *words.split()], cwd=folder)

    def issue(self, subject, kind, **claims):
        body = {"iat": 1, "iss": self.public, "sub": subject.public, "nats": {"type": kind, "version": 2, **claims}}
        text = ".".join(base64url(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
        return text + "." + base64url(self.openssl("pkeyutl -sign -rawin -keyform DER -inkey key -in text", text))


def unlimited(names):
    return dict.fromkeys(names.split(), -1)


def write_user(path, issuer):
    user = Key(USER)
    token = issuer.issue(user, "user", **unlimited("subs data payload"))
    with open(path, "w") as file:
        for title, text in ("NATS USER JWT", token), ("USER NKEY SEED", user.seed):
            file.write(f"-----BEGIN {title}-----\n{text}\n------END {title}------\n\n")


operator, system, account = Key(OPERATOR), Key(ACCOUNT), Key(ACCOUNT)
limits = unlimited("subs conn data payload mem_storage disk_storage streams consumer")
with open("operator.conf", "w") as conf:
    conf.write(f"""operator: "{operator.issue(operator, "operator")}"
system_account: {system.public}
resolver: MEMORY
resolver_preload {{
    {system.public}: "{operator.issue(system, "account")}"
    {account.public}: "{operator.issue(account, "account", limits=limits)}"
}}
""")
write_user("user.creds", account)
write_user("stranger.creds", Key(ACCOUNT))
