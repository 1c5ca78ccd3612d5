'use strict';

const { Client } = require('./lib/client');
const { CaslockError } = require('./lib/errors');

module.exports = { Client, CaslockError };
