"""Every host's cron starts this at about the same time, and the job runs once.

python nightly_job.py postgresql://app@db/prod
"""

import sys
from datetime import timedelta

import caslock

client = caslock.Client(sys.argv[1])


# A host that starts late finds the lock still taken. Had the job raised, it would be free.
@client.job("billing.nightly", keep_for=timedelta(hours=20))
def send_invoices() -> str:
    return f"sent the invoices with token {caslock.current_lock().token}"


print(send_invoices() or "another host has tonight's job")
