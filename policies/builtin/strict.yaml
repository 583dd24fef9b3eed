status: {401: dead_letter, 403: dead_letter, 404: dead_letter}
