#define SPI_FLASH_SEC_SIZE 4096

typedef enum { SPI_FLASH_RESULT_OK, SPI_FLASH_RESULT_ERR } SpiFlashOpResult;

SpiFlashOpResult spi_flash_erase_sector(uint16_t sector);
SpiFlashOpResult spi_flash_write(uint32 offset, uint32 *words, uint32 bytes);
SpiFlashOpResult spi_flash_read(uint32 offset, uint32 *words, uint32 bytes);
