// An amqplib program with queues of its own.
//
//   amqplib_client.js <broker URL> publish           puts an order in each encoding into erp:orders
//   amqplib_client.js <broker URL> bind              binds its queue to the headers exchange audit
//   amqplib_client.js <broker URL> consume <count>   prints so many messages from that queue, as JSON
const zlib = require('node:zlib');
const amqplib = require('amqplib');

const classic = { arguments: { 'x-queue-type': 'classic' } };

const commands = {
  async publish(channel) {
    await channel.assertQueue('erp:orders', classic);
    const packers = {
      'UTF-8': Buffer.from,
      gzip: zlib.gzipSync,
      deflate: zlib.deflateSync,
      'gzip, UTF-8': zlib.gzipSync,
      'gzip:UTF-8': zlib.gzipSync,
    };
    const milliseconds = Date.UTC(2026, 0, 2, 3, 4, 5, 678);
    for (const [encoding, pack] of Object.entries(packers)) {
      channel.sendToQueue('erp:orders', pack(JSON.stringify({ city: 'Zürich', encoding })), {
        contentType: 'application/json',
        contentEncoding: encoding,
        timestamp: milliseconds, // AMQP means seconds, but many programs pass Date.now()
        headers: {
          __TypeId__: 'com.acme.Order',
          'x-erp-price': { '!': 'decimal', value: { places: 2, digits: 1234 } },
          'x-erp-serial': Number.MAX_SAFE_INTEGER, // sent as a 64-bit integer
          'x-erp-huge': 1e21, // sent as a double
          'x-erp-urgent': true,
          'x-erp-customer': { name: 'Ada', address: { zip: 8001 }, tags: ['new', 1.5] },
          'x-erp-sent': milliseconds,
          unlisted: 'stays behind',
        },
      });
    }
    await channel.waitForConfirms();
  },

  async bind(channel) {
    await channel.assertQueue('audit.eu', classic);
    await channel.bindQueue('audit.eu', 'audit', '', { 'x-match': 'all', Region: 'eu' });
  },

  async consume(channel, count) {
    const seen = [];
    await new Promise((done, fail) => {
      const note = (message) => {
        channel.ack(message);
        seen.push({ body: JSON.parse(message.content), ...message.properties });
        if (seen.length === Number(count)) done();
      };
      channel.consume('audit.eu', note).catch(fail);
    });
    console.log(JSON.stringify(seen));
  },
};

async function main(url, command, ...args) {
  const connection = await amqplib.connect(url);
  const channel = await connection.createConfirmChannel();
  await commands[command](channel, ...args);
  await channel.close();
  await connection.close();
}

main(...process.argv.slice(2));
