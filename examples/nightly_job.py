"""Every host's cron starts this at about the same time, and the job runs once.

python nightly_job.py postgresql://app@db/prod
"""

import sys

import caslock

client = caslock.Client(sys.argv[1])


# The other hosts wait, and then find the day done. Had the job raised, the next would run it.
@client.job("billing.nightly", once_per="1d", period_start="03:30", wait="4h")
def send_invoices() -> str:
    return f"sent the invoices with token {caslock.current_lock().token}"


print(send_invoices() or "another host has done today's job")
