"""Writing and reading mail, CSV, logs and XML: the standard library's Python over many builtins."""

import csv
import email
import email.policy
import io
import logging
import xml.dom.minidom
from email.message import EmailMessage

log = logging.getLogger("orders")
log.addHandler(logging.StreamHandler(io.StringIO()))

for number in range(150):
    table = io.StringIO()
    csv.writer(table).writerows([["item", "price"], *([f"part {n}", n] for n in range(20))])
    message = EmailMessage()
    message["From"] = f"Shop <shop{number}@example.org>"
    message["Subject"] = f"Order {number}"
    message.set_content(table.getvalue())
    copy = email.message_from_bytes(bytes(message), policy=email.policy.default)
    rows = list(csv.DictReader(io.StringIO(copy.get_content())))
    items = "".join(f"<item price='{row['price']}'>{row['item']}</item>" for row in rows)
    log.warning("%s: %s", copy["From"], xml.dom.minidom.parseString(f"<o>{items}</o>").toxml())
